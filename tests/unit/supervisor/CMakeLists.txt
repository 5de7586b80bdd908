add_unit_tests(supervisor supervisor)
