target_sources(drivers PRIVATE
    api.c
    arrival.c
    berths.c
    dock.c
    kubeconfig.c
    kubernetes.c
    login.c
    objects.c
    pods.c
    probe.c
    snapshots.c
    status.c
    watch.c
)
target_link_libraries(drivers PRIVATE bridge_tls certs yaml_tree)
