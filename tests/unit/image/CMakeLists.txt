add_unit_tests(image cli drivers)
