pkg_check_modules(SECCOMP REQUIRED libseccomp)
find_package(Threads REQUIRED)

add_library(supervisor STATIC
    account.c
    attachment.c
    census.c
    command.c
    drain.c
    environment.c
    files.c
    filter.c
    folders.c
    freeze.c
    freezer.c
    identity.c
    landlock.c
    launch.c
    link.c
    login.c
    loop.c
    network/call.c
    network/caller.c
    network/clients.c
    network/dns.c
    network/inbound.c
    network/names.c
    network/outbound.c
    network/resolver.c
    oom.c
    pod.c
    requests.c
    sandbox.c
    seed.c
    sftp/handles.c
    sftp/packet.c
    sftp/paths.c
    sftp/reply.c
    sftp/sftp.c
    spawner.c
    terminal.c
    tree.c
)

# libseccomp is linked by name, not by path, so that a static program gets the archive.
target_include_directories(supervisor SYSTEM PRIVATE ${SECCOMP_INCLUDE_DIRS})
target_link_libraries(supervisor PUBLIC base files proto_link ${SECCOMP_LDFLAGS} Threads::Threads)

add_executable(nacre-supervisor main.c)
target_link_libraries(nacre-supervisor PRIVATE supervisor)

# Static, to run in any image. The sanitizers cannot do without the dynamic C library, so that
# build takes in everything else and runs in any image with a glibc as new as the host's.
if(NACRE_SANITIZE)
    target_link_options(nacre-supervisor PRIVATE
        LINKER:--whole-archive,-l:libseccomp.a,-l:libprotobuf-c.a,--no-whole-archive
        -static-libgcc "$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
else()
    # Among the libraries, so that it follows and overrides the -pie that CMake adds.
    target_link_libraries(nacre-supervisor PRIVATE -static-pie)
endif()
