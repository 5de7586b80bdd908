add_unit_tests(kubernetes drivers yaml_tree)
