cmake_minimum_required(VERSION 3.25)
project(nacre VERSION 0.1.0 LANGUAGES C)

include(cmake/settings.cmake)

# A folder may use only those above it.
add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(files)
add_subdirectory(bridge)
add_subdirectory(supervisor)

if(NACRE_SUPERVISOR_ONLY)
    return()
endif()

add_subdirectory(confine)
add_subdirectory(http)
add_subdirectory(policy)
add_subdirectory(certs)
add_subdirectory(config)
add_subdirectory(drivers)
add_subdirectory(egress)
add_subdirectory(ssh)
add_subdirectory(gateway)
add_subdirectory(cli)

if(NACRE_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
    add_subdirectory(bench)
endif()

if(NACRE_TESTS OR NACRE_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
