# Which folder may include which. Every build runs this as a script, and fails on any other include.
#
# A layer is a folder, or a file without its extension. It may use its own files, those in
# `everyones` and the layers that it names, which must stand above it. A file is in the deepest
# layer that holds it.
cmake_minimum_required(VERSION 3.25)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)

macro(layer name)
    foreach(used ${ARGN})
        if(NOT used IN_LIST layers)
            message(FATAL_ERROR "the layer ${name} uses ${used}, which does not stand above it")
        endif()
    endforeach()
    list(APPEND layers ${name})
    set(uses_${name} ${name} ${everyones} ${ARGN})
endmacro()

layer(base)
set(everyones base)
layer(proto)
set(everyones base proto)

layer(bridge)
layer(certs)
layer(config)
layer(confine)
layer(files)
layer(http)
layer(policy)

layer(supervisor files)
layer(sidecar bridge supervisor)
layer(ssh confine)
layer(cli certs config files policy)

layer(egress/net certs policy)
layer(egress/rules http policy)
layer(egress confine egress/net egress/rules http policy)
layer(ingress certs confine egress egress/net http policy)

layer(drivers)
layer(drivers/image drivers)
layer(drivers/engine drivers drivers/image)
layer(drivers/local drivers drivers/image)
layer(drivers/docker drivers drivers/engine drivers/image)
layer(drivers/podman drivers drivers/engine drivers/image)
layer(drivers/external drivers)
layer(drivers/kubernetes bridge certs config drivers drivers/engine sidecar)
layer(drivers/vm bridge config confine drivers drivers/image drivers/local)
layer(drivers/types drivers drivers/docker drivers/external drivers/kubernetes drivers/local
      drivers/podman drivers/vm)

layer(oidc drivers)
layer(login config drivers http oidc)

layer(gateway)
layer(gateway/command certs config)
layer(gateway/rpc certs gateway)
layer(gateway/store gateway)

# The rest of the gateway may all use these, and then the drivers and the sandboxes too.
list(APPEND everyones config gateway gateway/rpc gateway/store)
layer(gateway/driver drivers drivers/types)
layer(gateway/sandbox drivers gateway/driver policy)
list(APPEND everyones gateway/driver gateway/sandbox)

layer(gateway/snapshot)
layer(gateway/provider drivers policy)
layer(gateway/policy gateway/provider policy)
layer(gateway/egress certs gateway/policy gateway/provider policy)
layer(gateway/cluster certs gateway/provider)
layer(gateway/access certs drivers gateway/provider oidc)
layer(gateway/audit gateway/access gateway/provider)
layer(gateway/oversight gateway/audit gateway/provider policy)
layer(gateway/tunnel gateway/audit gateway/provider)
layer(gateway/service certs gateway/access gateway/cluster gateway/tunnel)
layer(gateway/rotation drivers gateway/audit gateway/egress gateway/policy gateway/provider policy)

layer(gateway/lifecycle gateway/audit gateway/egress gateway/oversight gateway/policy
      gateway/provider gateway/service gateway/snapshot)
layer(gateway/template drivers/image drivers/types gateway/cluster gateway/egress gateway/lifecycle)
layer(gateway/recovery gateway/cluster gateway/lifecycle gateway/snapshot gateway/template)
layer(gateway/backup certs drivers drivers/image drivers/local gateway/command gateway/lifecycle
      gateway/provider gateway/snapshot)

layer(gateway/gate certs gateway/access gateway/audit gateway/cluster gateway/lifecycle
      gateway/recovery)
layer(gateway/api certs files gateway/access gateway/audit gateway/egress gateway/gate
      gateway/lifecycle gateway/oversight gateway/policy gateway/provider gateway/rotation
      gateway/service gateway/snapshot gateway/template gateway/tunnel policy)
layer(gateway/monitor gateway/api http)
layer(gateway/main ${uses_gateway/api} gateway/backup gateway/cluster gateway/command
      gateway/monitor gateway/recovery)

# Empty for what is in no layer, such as a generated header.
function(find_layer path result)
    string(REGEX REPLACE "\\.[ch]$" "" path ${path})
    while(NOT path STREQUAL "" AND NOT path IN_LIST layers)
        cmake_path(GET path PARENT_PATH path)
    endwhile()
    set(${result} "${path}" PARENT_SCOPE)
endfunction()

function(check file)
    find_layer(${file} own)
    file(STRINGS ${root}/${file} lines REGEX "^#include \"")

    foreach(line IN LISTS lines)
        string(REGEX REPLACE "^#include \"([^\"]+)\".*" "\\1" header "${line}")
        find_layer(${header} used)
        if(own STREQUAL "")
            message(SEND_ERROR "${file} is in no layer of cmake/layers.cmake")
            return()
        elseif(NOT used STREQUAL "" AND NOT used IN_LIST uses_${own})
            message(SEND_ERROR "${file} includes ${header}, but ${own} may not use ${used}")
        endif()
    endforeach()
endfunction()

file(STRINGS ${root}/CMakeLists.txt folders REGEX "^add_subdirectory")
list(TRANSFORM folders REPLACE "add_subdirectory\\((.*)\\)" "${root}/\\1/*.[ch]")
file(GLOB_RECURSE files RELATIVE ${root} ${folders})

foreach(file IN LISTS files)
    check(${file})
endforeach()
