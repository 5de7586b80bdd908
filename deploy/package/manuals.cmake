# Man pages and shell completions, as the programs themselves describe their commands.

set(generated)

function(add_manual program section component)
    set(page ${here}/${program}.${section}.gz)
    set(script ${PROJECT_SOURCE_DIR}/scripts/make-manual)

    add_custom_command(OUTPUT ${page}
        COMMAND ${script} $<TARGET_FILE:${program}> ${section} ${page}
        DEPENDS ${program} ${script}
        VERBATIM)
    install(FILES ${page} DESTINATION share/man/man${section} COMPONENT ${component})
    set(generated ${generated} ${page} PARENT_SCOPE)
endfunction()

function(add_completion name shell path)
    set(script ${here}/${name}.${shell})
    get_filename_component(folder ${path} DIRECTORY)
    get_filename_component(file ${path} NAME)

    add_custom_command(OUTPUT ${script}
        COMMAND $<TARGET_FILE_DIR:openshell>/${name} completions ${shell} > ${script}
        DEPENDS openshell
        VERBATIM)
    install(FILES ${script} DESTINATION ${folder} RENAME ${file} COMPONENT cli)
    set(generated ${generated} ${script} PARENT_SCOPE)
endfunction()

add_manual(openshell 1 cli)
add_manual(openshell-gateway 8 gateway)
install_link(share/man/man1/nacre.1.gz openshell.1.gz cli)

foreach(name openshell nacre)
    add_completion(${name} bash share/bash-completion/completions/${name})
    add_completion(${name} fish share/fish/vendor_completions.d/${name}.fish)

    # Debian's zsh looks in the first under /usr, and every zsh in the second under /usr/local.
    add_completion(${name} zsh share/zsh/vendor-completions/_${name})
    install_link(share/zsh/site-functions/_${name} ../vendor-completions/_${name} cli)
endforeach()

add_custom_target(manuals ALL DEPENDS ${generated})
