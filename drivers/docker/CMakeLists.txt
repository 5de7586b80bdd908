target_sources(drivers PRIVATE
    archives.c
    docker.c
    find.c
    volumes.c
)
