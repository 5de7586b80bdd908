pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)

add_library(unit OBJECT unit.c)
target_link_libraries(unit PUBLIC base PkgConfig::CUNIT)

# Makes one test program of the C files in the current folder, linked with the given libraries.
function(add_unit_tests name)
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    add_executable(test-${name} ${sources})
    target_link_libraries(test-${name} PRIVATE unit ${ARGN})
    set_target_properties(test-${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND test-${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
