add_executable(bench-decision decision.c)
target_link_libraries(bench-decision PRIVATE policy)
set_target_properties(bench-decision PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
