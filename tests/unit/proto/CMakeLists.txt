add_unit_tests(proto proto)
