pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
add_unit_tests(gateway gateway PkgConfig::SQLITE)
