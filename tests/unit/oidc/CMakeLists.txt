add_unit_tests(oidc login)
