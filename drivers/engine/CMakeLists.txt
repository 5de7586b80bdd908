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
)

# A sanitized supervisor is dynamic, and would run in no image. Images get a plain one.
if(NACRE_SANITIZE)
    include(ExternalProject)
    ExternalProject_Add(static-supervisor
        SOURCE_DIR ${PROJECT_SOURCE_DIR}
        CMAKE_ARGS -DNACRE_TESTS=OFF -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}
                   -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
        BUILD_COMMAND ${CMAKE_COMMAND} --build . --target nacre-supervisor
        BUILD_ALWAYS ON
        INSTALL_COMMAND ${CMAKE_COMMAND} -E copy_if_different bin/nacre-supervisor
                        ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/nacre-supervisor-static)
endif()
