# What `cmake --install` and the Debian package hold. See docs/install.md.

# The programs find each other in one folder, and only those that people run are linked from bin.
set(own_folder libexec/nacre)
set(client_programs openshell nacre-login)
set(here ${CMAKE_CURRENT_BINARY_DIR})

# Appends the programs of a source folder and those below it. Tests are added later, so are not met.
function(find_programs folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)

    foreach(target IN LISTS targets)
        get_target_property(type ${target} TYPE)
        if(type STREQUAL EXECUTABLE)
            list(APPEND programs ${target})
        endif()
    endforeach()
    foreach(child IN LISTS children)
        find_programs(${child})
    endforeach()
    set(programs ${programs} PARENT_SCOPE)
endfunction()

function(install_link path target component)
    get_filename_component(folder ${path} DIRECTORY)
    file(MAKE_DIRECTORY ${here}/${folder})
    file(CREATE_LINK ${target} ${here}/${path} SYMBOLIC)
    install(FILES ${here}/${path} DESTINATION ${folder} COMPONENT ${component})
endfunction()

# The prefix is not known until then: --prefix and CPack both choose their own.
function(install_with_prefix template path)
    install(CODE "
        get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
        configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${template}\" \"\$ENV{DESTDIR}\${prefix}/${path}\"
                       @ONLY NO_SOURCE_PERMISSIONS)
        list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${prefix}/${path}\")"
        COMPONENT gateway)
endfunction()

set(programs)
find_programs(${PROJECT_SOURCE_DIR})
foreach(program IN LISTS programs)
    if(program IN_LIST client_programs)
        install(TARGETS ${program} DESTINATION ${own_folder} COMPONENT cli)
    else()
        install(TARGETS ${program} DESTINATION ${own_folder} COMPONENT gateway)
    endif()
endforeach()

install_link(bin/openshell ../${own_folder}/openshell cli)
install_link(bin/nacre ../${own_folder}/openshell cli)
install_link(bin/openshell-gateway ../${own_folder}/openshell-gateway gateway)

install_with_prefix(system.service lib/systemd/system/openshell-gateway.service)
install_with_prefix(user.service share/systemd/user/openshell-gateway.service)
install_with_prefix(apparmor-profile share/nacre/apparmor/nacre-launcher)
install(FILES nacre.slice DESTINATION lib/systemd/system COMPONENT gateway)
install(FILES nacre.slice DESTINATION share/systemd/user COMPONENT gateway)

install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/vm-kernel
        DESTINATION share/nacre/scripts COMPONENT gateway)
install(FILES ${PROJECT_SOURCE_DIR}/scripts/setup.sh
        DESTINATION share/nacre/scripts COMPONENT gateway)

set(documents DESTINATION share/doc/nacre COMPONENT gateway)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright ${documents})
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${documents})

# The CLI holds a copy of ncurses, whose licence asks for its notice to go along.
install(FILES /usr/share/doc/libncurses-dev/copyright RENAME copyright.ncurses OPTIONAL
        ${documents})

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/config ${documents}
        FILES_MATCHING PATTERN *.md PATTERN *.yaml)

# These come from running the programs.
if(NOT CMAKE_CROSSCOMPILING AND NOT NACRE_SANITIZE)
    include(manuals.cmake)
endif()

include(debian.cmake)
