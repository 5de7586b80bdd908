add_subdirectory(package)

# The gateway finds the others in its own folder. The CLI is there for `kubectl exec`.
set(programs openshell-gateway openshell nacre-egress nacre-ingress nacre-ssh nacre-supervisor)
foreach(program ${programs})
    list(APPEND files $<TARGET_FILE:${program}>=/bin/${program})
endforeach()

# What is loaded at its first use, and so is not found by `ldd`.
list(APPEND files ${ARCHIVE_LIBDIR}/libarchive.so.13 ${CURL_LIBDIR}/libcurl.so.4
                  ${POSTGRES_LIBDIR}/libpq.so.5)

# This host's root certificates: as one file for libcurl, and by their hashes for OpenSSL.
file(GLOB roots /etc/ssl/certs/ca-certificates.crt /usr/lib/ssl/certs/*.[0-9])

set(image ${PROJECT_BINARY_DIR}/images/nacre-gateway.tar)
add_custom_command(OUTPUT ${image}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-image --output ${image}
            --name localhost/nacre-gateway:${PROJECT_VERSION} --entrypoint /bin/openshell-gateway
            --user 65532:65532 --folder /state --folder /tmp
            --env PATH=/bin --env HOME=/tmp --env XDG_STATE_HOME=/state ${files} ${roots}
    DEPENDS ${programs} ${PROJECT_SOURCE_DIR}/scripts/make-image
    VERBATIM)

# Packing gRPC's libraries takes seconds, which not every build should pay.
add_custom_target(gateway-image DEPENDS ${image})
