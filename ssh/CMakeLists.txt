pkg_check_modules(SSH REQUIRED IMPORTED_TARGET libssh)

add_executable(nacre-ssh channel.c command.c connection.c gateway.c main.c tally.c)
target_link_libraries(nacre-ssh PRIVATE base confine proto_link PkgConfig::SSH)

# This leaves out the names of libssh 0.4, such as buffer_free.
target_compile_definitions(nacre-ssh PRIVATE LIBSSH_LEGACY_0_4)
