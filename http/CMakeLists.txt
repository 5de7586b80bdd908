add_library(http STATIC
    guess.c
    http1_read.c
    http1_write.c
    message.c
    websocket.c
)
target_link_libraries(http PUBLIC base)
