pkg_check_modules(SECCOMP REQUIRED libseccomp)
find_package(Threads REQUIRED)

add_library(supervisor STATIC
    account.c
    command.c
    drain.c
    environment.c
    filter.c
    folders.c
    identity.c
    landlock.c
    launch.c
    link.c
    login.c
    loop.c
    oom.c
    sandbox.c
    spawner.c
    terminal.c
    tree.c
)

# libseccomp is linked by name, not by path, so that a static program gets the archive.
target_include_directories(supervisor SYSTEM PRIVATE ${SECCOMP_INCLUDE_DIRS})
target_link_libraries(supervisor PUBLIC base proto_link ${SECCOMP_LDFLAGS} Threads::Threads)

add_executable(nacre-supervisor main.c)
target_link_libraries(nacre-supervisor PRIVATE supervisor)

# Static, to run in any image. The sanitizers' runtimes cannot be.
if(NOT NACRE_SANITIZE)
    set_target_properties(nacre-supervisor PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_link_options(nacre-supervisor PRIVATE -static)
endif()
