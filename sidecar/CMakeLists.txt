add_executable(nacre-sidecar clone.c dial.c install.c main.c)
target_link_libraries(nacre-sidecar PRIVATE bridge_tls)

# A sanitized supervisor is dynamic, and would run in no image.
set(supervisor $<TARGET_FILE:nacre-supervisor>)
if(NACRE_SANITIZE)
    set(supervisor ${supervisor}-static)
    set(plain_supervisor static-programs)
endif()

set(image ${PROJECT_BINARY_DIR}/images/nacre-supervisor.tar)
add_custom_command(OUTPUT ${image}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-image --output ${image}
            --name localhost/nacre-supervisor:${PROJECT_VERSION} --entrypoint /bin/nacre-sidecar
            $<TARGET_FILE:nacre-sidecar>=/bin/nacre-sidecar ${supervisor}=/bin/nacre-supervisor
    DEPENDS nacre-sidecar nacre-supervisor ${plain_supervisor}
            ${PROJECT_SOURCE_DIR}/scripts/make-image
    VERBATIM)
add_custom_target(supervisor-image ALL DEPENDS ${image})
