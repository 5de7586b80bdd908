target_sources(drivers PRIVATE
    podman.c
)
