add_unit_tests(local drivers)
add_dependencies(test-local nacre-supervisor)
target_compile_definitions(test-local PRIVATE SUPERVISOR="$<TARGET_FILE:nacre-supervisor>")

# The driver looks for its launcher beside the running program.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
file(CREATE_LINK ../bin/nacre-launcher ${PROJECT_BINARY_DIR}/tests/nacre-launcher SYMBOLIC)
