add_unit_tests(egress egress)
