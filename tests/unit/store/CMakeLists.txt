pkg_check_modules(POSTGRES REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

# The tests of store.c run on both kinds of database.
foreach(kind IN ITEMS postgres sqlite)
    string(TOUPPER ${kind} library)
    add_executable(test-${kind} store.c ${kind}.c)
    target_link_libraries(test-${kind} PRIVATE unit gateway PkgConfig::${library})
    set_target_properties(test-${kind} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

add_test(NAME sqlite COMMAND test-sqlite)
add_test(NAME postgres
    COMMAND ${PROJECT_SOURCE_DIR}/tests/rigs/postgres run $<TARGET_FILE:test-postgres>)
