add_unit_tests(policy policy)
