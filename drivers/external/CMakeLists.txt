pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc)

target_sources(drivers PRIVATE
    call.c
    external.c
    link.c
    watch.c
)
target_link_libraries(drivers PRIVATE proto PkgConfig::GRPC)
