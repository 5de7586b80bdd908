add_unit_tests(certs certs)
