add_library(files STATIC
    batch.c
    place.c
    receive.c
    send.c
)
target_link_libraries(files PUBLIC proto_link)
