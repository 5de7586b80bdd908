find_package(Threads REQUIRED)

add_library(bridge STATIC
    channel.c
    frames.c
    hub.c
    record.c
    session.c
)
target_link_libraries(bridge PUBLIC base PRIVATE proto_link Threads::Threads)

# Apart from the bridge, so that a static program need not link OpenSSL.
if(NOT NACRE_SUPERVISOR_ONLY)
    find_package(OpenSSL 3 REQUIRED)
    add_library(bridge_tls STATIC tls.c)
    target_link_libraries(bridge_tls PUBLIC bridge OpenSSL::SSL)
endif()
