find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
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
    calls.c
    calls_graphql.c
    canonical.c
    command_pattern.c
    compile.c
    decide.c
    decide_calls.c
    decide_request.c
    envelope.c
    format.c
    glob.c
    graphql.c
    graphql_token.c
    host.c
    host_index.c
    merge.c
    merge_rule.c
    parse.c
    place.c
    policy.c
    proposal.c
    proposal_concerns.c
    proposal_grants.c
    protocol.c
    schema.c
    settings.c
    shorthand.c
    simple_command.c
    target.c
    validate.c
    validate_requests.c
    values.c
)
target_include_directories(policy PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(policy
    PUBLIC proto PRIVATE yaml_tree OpenSSL::Crypto PkgConfig::JANSSON PkgConfig::YAML)
