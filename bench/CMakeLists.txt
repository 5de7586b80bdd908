add_executable(bench-decision decision.c)
target_link_libraries(bench-decision PRIVATE policy)

add_executable(bench-load load.c)
target_link_libraries(bench-load PRIVATE cli)

set_target_properties(bench-decision bench-load PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
