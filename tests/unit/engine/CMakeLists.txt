add_unit_tests(engine drivers)
