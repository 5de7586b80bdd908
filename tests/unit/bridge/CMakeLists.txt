add_unit_tests(bridge bridge proto_link)
