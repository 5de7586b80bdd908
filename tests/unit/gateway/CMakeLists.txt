add_unit_tests(gateway gateway)
