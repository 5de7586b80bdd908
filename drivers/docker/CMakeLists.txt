target_sources(drivers PRIVATE
    docker.c
    find.c
    volumes.c
)
