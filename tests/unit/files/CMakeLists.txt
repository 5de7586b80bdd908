add_unit_tests(files files)
