target_sources(drivers PRIVATE
    cgroup.c
    disk.c
    fate.c
    folder.c
    hidden.c
    hierarchies.c
    host_root.c
    lifecycle.c
    local.c
    mirror.c
    owner.c
    probe.c
    process.c
    shelf.c
)

add_executable(nacre-launcher
    launcher/copier.c
    launcher/host_folders.c
    launcher/loop.c
    launcher/main.c
    launcher/mounts.c
    launcher/namespaces.c
    launcher/overlay.c
    launcher/report.c
    launcher/root.c
    launcher/shared_folders.c
    process.c
)
target_link_libraries(nacre-launcher PRIVATE base)
add_dependencies(drivers nacre-launcher)

# Loading libraries would add a tenth to the time of a start, but sanitizers need them.
if(NOT NACRE_SANITIZE)
    target_link_libraries(nacre-launcher PRIVATE -static-pie)
endif()
