target_sources(drivers PRIVATE
    address.c
    api.c
    binds.c
    build.c
    catalogue.c
    connect.c
    container.c
    engine.c
    events.c
    image.c
    lines.c
    links.c
    probe.c
    share.c
    snapshot.c
)
