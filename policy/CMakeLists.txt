find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

# The default policy becomes the initialiser of an array.
set(default_policy ${PROJECT_SOURCE_DIR}/config/default-policy.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${default_policy})
file(READ ${default_policy} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(CONFIGURE OUTPUT generated/default_policy.inc CONTENT "${bytes}\n")

add_library(policy STATIC
    access.c
    address.c
    canonical.c
    compile.c
    decide.c
    decide_request.c
    format.c
    glob.c
    host.c
    host_index.c
    merge.c
    merge_rule.c
    parse.c
    place.c
    policy.c
    schema.c
    settings.c
    shorthand.c
    target.c
    validate.c
    values.c
)
target_include_directories(policy PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(policy PUBLIC proto PRIVATE yaml_tree OpenSSL::Crypto PkgConfig::YAML)
