pkg_check_modules(ARCHIVE REQUIRED libarchive>=3.4)
pkg_check_modules(CURL REQUIRED libcurl>=7.85)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.14)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

add_library(drivers STATIC
    driver.c
    http.c
    json.c
    launch.c
    libarchive.c
    libcurl.c
    program.c
    shared.c
    types.c
)
target_link_libraries(drivers PUBLIC base PkgConfig::JANSSON Threads::Threads
                              PRIVATE OpenSSL::Crypto)
target_include_directories(drivers SYSTEM PRIVATE ${ARCHIVE_INCLUDE_DIRS} ${CURL_INCLUDE_DIRS})

add_subdirectory(docker)
add_subdirectory(engine)
add_subdirectory(external)
add_subdirectory(image)
add_subdirectory(kubernetes)
add_subdirectory(local)
add_subdirectory(podman)
add_subdirectory(vm)

# A sanitized program is dynamic, and would run in no image and no guest. Those get plain ones.
if(NACRE_SANITIZE)
    set(plain_programs nacre-guest nacre-launcher nacre-supervisor)
    foreach(program IN LISTS plain_programs)
        list(APPEND copy_programs COMMAND ${CMAKE_COMMAND} -E copy_if_different bin/${program}
                                          ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program}-static)
    endforeach()

    include(ExternalProject)
    ExternalProject_Add(static-programs
        SOURCE_DIR ${PROJECT_SOURCE_DIR}
        CMAKE_ARGS -DNACRE_TESTS=OFF -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}
                   -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
        BUILD_COMMAND ${CMAKE_COMMAND} --build . --target ${plain_programs}
        BUILD_ALWAYS ON
        INSTALL_COMMAND ${CMAKE_COMMAND} -E true ${copy_programs})
endif()
