add_library(base STATIC
    arena.c
    base64.c
    buffer.c
    clock.c
    error.c
    file.c
    frame.c
    log.c
    memory.c
    number.c
    options.c
    random.c
    socket.c
    table.c
    text.c
)
