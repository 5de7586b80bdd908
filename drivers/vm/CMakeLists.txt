target_sources(drivers PRIVATE
    accelerator.c
    console.c
    control.c
    lifecycle.c
    machine.c
    needs.c
    probe.c
    snapshot.c
    trial.c
    vm.c
)
target_link_libraries(drivers PRIVATE bridge)

add_executable(nacre-vm
    ../local/launcher/report.c
    ../local/process.c
    keeper/initrd.c
    keeper/jail.c
    keeper/main.c
    keeper/qemu.c
)
target_link_libraries(nacre-vm PRIVATE base confine)

add_executable(nacre-guest
    ../local/cgroup.c
    ../local/fate.c
    ../local/hierarchies.c
    ../launch.c
    ../local/process.c
    guest/main.c
    guest/requests.c
    guest/sandbox.c
    guest/system.c
)
target_link_libraries(nacre-guest PRIVATE base bridge)
add_dependencies(drivers nacre-guest nacre-vm)

if(NOT NACRE_SANITIZE)
    target_link_libraries(nacre-guest PRIVATE -static-pie)
endif()
