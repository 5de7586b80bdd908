pkg_check_modules(CLI_LIBRARIES REQUIRED IMPORTED_TARGET jansson libnghttp2 openssl yaml-0.1)

# Only `term` needs ncurses, and as a shared library it would slow the start of every command.
find_library(NCURSES_LIBRARY NAMES libncursesw.a ncursesw REQUIRED)
find_library(TERMINFO_LIBRARY NAMES libtinfo.a tinfo REQUIRED)

add_library(cli STATIC
    approval.c
    bearer.c
    command.c
    mount.c
    commands/approval.c
    commands/audit.c
    commands/client.c
    commands/completions.c
    commands/doctor.c
    commands/forward.c
    commands/gateway.c
    commands/gateway_add.c
    commands/image.c
    commands/inference.c
    commands/join.c
    commands/login.c
    commands/logs.c
    commands/policy.c
    commands/policy_explain.c
    commands/policy_get.c
    commands/policy_update.c
    commands/provider.c
    commands/provider_attach.c
    commands/provider_profile.c
    commands/provider_refresh.c
    commands/provider_write.c
    commands/root.c
    commands/rule.c
    commands/rule_get.c
    commands/sandbox.c
    commands/sandbox_create.c
    commands/sandbox_exec.c
    commands/sandbox_files.c
    commands/sandbox_get.c
    commands/sandbox_list.c
    commands/sandbox_renew.c
    commands/sandbox_template.c
    commands/sandbox_update.c
    commands/service.c
    commands/settings.c
    commands/snapshot.c
    commands/ssh.c
    commands/status.c
    commands/term.c
    commands/whoami.c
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
    image/stage.c
    image/transfer.c
    input.c
    interrupt.c
    last_sandbox.c
    listing.c
    output.c
    policy.c
    profile_file.c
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
    term/bars.c
    term/cells.c
    term/decision.c
    term/feed.c
    term/follower.c
    term/item.c
    term/keys.c
    term/layout.c
    term/list.c
    term/overview.c
    term/rows.c
    term/screen.c
    term/sheet.c
    term/traffic.c
    term/view.c
    terminal.c
    terms.c
    tunnel.c
    workload.c
)
target_link_libraries(cli PUBLIC certs config files policy proto yaml_tree PkgConfig::CLI_LIBRARIES)
target_link_libraries(cli PRIVATE ${NCURSES_LIBRARY} ${TERMINFO_LIBRARY})

add_executable(openshell main.c)
target_link_libraries(openshell PRIVATE cli)

# The second name is for hosts where `openshell` is NVIDIA's.
add_custom_command(TARGET openshell POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink openshell $<TARGET_FILE_DIR:openshell>/nacre)
