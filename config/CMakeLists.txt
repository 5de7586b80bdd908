pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_library(config STATIC
    assign.c
    folders.c
    gateway.c
    import/carry.c
    import/draft.c
    import/import.c
    import/keys.c
    import/toml.c
    import/toml_token.c
    lacking.c
    login.c
    provider_types.c
    registry.c
    settings.c
    unread.c
)
target_link_libraries(config PUBLIC base proto PRIVATE yaml_tree PkgConfig::JANSSON)
