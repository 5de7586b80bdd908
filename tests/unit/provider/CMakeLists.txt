add_unit_tests(provider gateway)
