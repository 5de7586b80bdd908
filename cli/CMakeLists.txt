pkg_check_modules(CLI_LIBRARIES REQUIRED IMPORTED_TARGET jansson libnghttp2 openssl yaml-0.1)

add_library(cli STATIC
    command.c
    mount.c
    commands/client.c
    commands/completions.c
    commands/doctor.c
    commands/forward.c
    commands/gateway.c
    commands/image.c
    commands/inference.c
    commands/join.c
    commands/logs.c
    commands/policy.c
    commands/policy_explain.c
    commands/policy_get.c
    commands/policy_update.c
    commands/provider.c
    commands/provider_attach.c
    commands/provider_write.c
    commands/root.c
    commands/sandbox.c
    commands/sandbox_create.c
    commands/sandbox_exec.c
    commands/sandbox_files.c
    commands/settings.c
    commands/ssh.c
    commands/status.c
    commands/workspace.c
    commands/workspace_member.c
    context.c
    copy/download.c
    copy/ignored.c
    copy/paths.c
    copy/requested.c
    copy/tally.c
    copy/upload.c
    document.c
    editor.c
    exec.c
    forward/listen.c
    forward/process.c
    forward/record.c
    forward/relay.c
    help.c
    image/build.c
    image/ignore.c
    image/tar.c
    image/transfer.c
    interrupt.c
    last_sandbox.c
    listing.c
    output.c
    policy.c
    progress.c
    renewal.c
    rpc/call.c
    rpc/connection.c
    rpc/endpoint.c
    rpc/grpc.c
    rpc/tls.c
    sandbox.c
    sink.c
    ssh_config.c
    structure.c
    terminal.c
    tunnel.c
)
target_link_libraries(cli PUBLIC certs config files policy proto yaml_tree PkgConfig::CLI_LIBRARIES)

add_executable(openshell main.c)
target_link_libraries(openshell PRIVATE cli)

# The second name is for hosts where `openshell` is NVIDIA's.
add_custom_command(TARGET openshell POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink openshell $<TARGET_FILE_DIR:openshell>/nacre)

install(TARGETS openshell COMPONENT cli)
install(PROGRAMS $<TARGET_FILE_DIR:openshell>/nacre TYPE BIN COMPONENT cli)
