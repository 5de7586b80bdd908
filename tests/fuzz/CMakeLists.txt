# Each NAME.c here becomes the libFuzzer program fuzz/NAME. It names the libraries that it needs on
# a line of its own, such as:
#
#     /* Libraries: policy yaml_tree */
#
# Without NACRE_FUZZ nothing is built, but clang-tidy still learns each file's flags.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_custom_target(fuzzers)

foreach(source IN LISTS sources)
    file(STRINGS ${source} line REGEX "Libraries: " LIMIT_COUNT 1)
    string(REGEX REPLACE ".*Libraries: " "" line "${line}")
    string(REGEX MATCHALL "[A-Za-z0-9_:-]+" libraries "${line}")

    cmake_path(GET source STEM name)
    add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${source})
    add_dependencies(fuzzers fuzz-${name})
    target_link_libraries(fuzz-${name} PRIVATE ${libraries} base)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    target_compile_options(fuzz-${name} PRIVATE -Wno-missing-prototypes)
    set_target_properties(fuzz-${name} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
endforeach()
