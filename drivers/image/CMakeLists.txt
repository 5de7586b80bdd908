pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET GLOBAL libarchive>=3.4)

target_sources(drivers PRIVATE
    beneath.c
    cache.c
    challenge.c
    credential_helper.c
    credentials.c
    digest.c
    import.c
    load.c
    manifest.c
    names.c
    pack.c
    pull.c
    reference.c
    registry.c
    staged.c
    unpack.c
    whiteout.c
)
target_link_libraries(drivers PRIVATE PkgConfig::ARCHIVE)
