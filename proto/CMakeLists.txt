pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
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
    target_link_libraries(${name} PUBLIC PkgConfig::PROTOBUF_C)
endfunction()
