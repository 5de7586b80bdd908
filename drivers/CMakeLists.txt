pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.85)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.14)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

add_library(drivers STATIC
    driver.c
    http.c
    json.c
    shared.c
)
target_link_libraries(drivers PUBLIC base PkgConfig::JANSSON Threads::Threads
                              PRIVATE OpenSSL::Crypto PkgConfig::CURL)

add_subdirectory(docker)
add_subdirectory(engine)
add_subdirectory(external)
add_subdirectory(image)
add_subdirectory(local)
add_subdirectory(podman)
