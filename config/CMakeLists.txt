pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_library(config STATIC
    folders.c
    gateway.c
    provider_types.c
    registry.c
    settings.c
)
target_link_libraries(config PUBLIC base proto PRIVATE yaml_tree PkgConfig::JANSSON)
