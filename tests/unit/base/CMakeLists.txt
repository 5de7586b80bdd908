add_unit_tests(base yaml_tree)
