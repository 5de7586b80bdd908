find_package(Threads REQUIRED)

add_library(bridge STATIC
    channel.c
    frames.c
    hub.c
    record.c
    session.c
)
target_link_libraries(bridge PUBLIC base PRIVATE proto_link Threads::Threads)
