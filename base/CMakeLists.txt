add_library(base STATIC
    arena.c
    base64.c
    buffer.c
    clock.c
    copy.c
    error.c
    file.c
    frame.c
    host.c
    library.c
    log.c
    memory.c
    mount_list.c
    number.c
    options.c
    path.c
    random.c
    socket.c
    table.c
    tcp.c
    text.c
)

# Apart from base, so that the supervisor need not link libuv or libyaml.
if(NOT NACRE_SUPERVISOR_ONLY)
    pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
    add_library(nudge STATIC nudge.c)
    target_link_libraries(nudge PUBLIC base PRIVATE PkgConfig::UV)

    pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
    add_library(yaml_tree STATIC yaml_tree.c yaml_values.c)
    target_link_libraries(yaml_tree PUBLIC base PRIVATE PkgConfig::YAML)
endif()
