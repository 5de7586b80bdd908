pkg_check_modules(CJOSE REQUIRED IMPORTED_TARGET cjose)

add_library(oidc STATIC
    discovery.c
    jwt.c
    keyset.c
)
target_link_libraries(oidc PUBLIC base drivers PRIVATE PkgConfig::CJOSE)
