pkg_check_modules(PROTOBUF_C REQUIRED libprotobuf-c)
find_program(PROTOC protoc REQUIRED)

# Makes a library of .proto files. A/B.proto is then included as "A/B.pb-c.h".
function(add_proto_library name)
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
    foreach(file IN LISTS ARGN)
        string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${file})
        list(APPEND outputs ${generated}/${stem}.c ${generated}/${stem}.h)
    endforeach()

    file(MAKE_DIRECTORY ${generated})
    add_custom_command(
        OUTPUT ${outputs}
        COMMAND ${PROTOC} --c_out=${generated} -I. -I${PROTOBUF_C_INCLUDEDIR} ${ARGN}
        DEPENDS ${ARGN}
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

    add_library(${name} STATIC ${outputs})
    target_include_directories(${name} SYSTEM PUBLIC ${generated})
    target_include_directories(${name} SYSTEM PUBLIC ${PROTOBUF_C_INCLUDE_DIRS})
    target_link_libraries(${name} PUBLIC ${PROTOBUF_C_LDFLAGS})
endfunction()

# libprotobuf-c is linked by name, not by path, so that a static program gets the archive.
add_proto_library(link_messages nacre/file_entries.proto nacre/link.proto)
add_library(proto_link STATIC
    channel.c
    check.c
    path.c
    record.c
    wire.c
)
target_link_libraries(proto_link PUBLIC base link_messages)

add_proto_library(api_messages
    google/status.proto
    google/well_known.proto
    nacre/access_records.proto
    nacre/approvals.proto
    nacre/audit.proto
    nacre/audit_records.proto
    nacre/clients.proto
    nacre/doctor.proto
    nacre/egress.proto
    nacre/files.proto
    nacre/images.proto
    nacre/ingress.proto
    nacre/leases.proto
    nacre/oversight_records.proto
    nacre/policies.proto
    nacre/policy_records.proto
    nacre/provider_records.proto
    nacre/records.proto
    nacre/replica_records.proto
    nacre/service_records.proto
    nacre/snapshots.proto
    nacre/template_records.proto
    openshell/compute_driver.proto
    openshell/datamodel.proto
    openshell/exec.proto
    openshell/exposure.proto
    openshell/gateway.proto
    openshell/inference.proto
    openshell/outcomes.proto
    openshell/policy.proto
    openshell/policy_draft.proto
    openshell/policy_update.proto
    openshell/provider.proto
    openshell/provider_profile.proto
    openshell/provider_refresh.proto
    openshell/provider_status.proto
    openshell/sandbox.proto
    openshell/sandbox_status.proto
    openshell/sandbox_update.proto
    openshell/service.proto
    openshell/settings.proto
    openshell/template.proto
    openshell/tunnel.proto
    openshell/watch.proto
    openshell/workspace.proto
)
target_link_libraries(api_messages PUBLIC link_messages)
add_library(proto STATIC
    dialect.c
    dialect_replies.c
    dialect_requests.c
    dialect_words.c
    map.c
    rewrite.c
    time.c
)
target_link_libraries(proto PUBLIC proto_link api_messages)
