# `cpack`, in the build folder, makes a package for the distribution that it runs on.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The Nacre project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sandbox gateway for AI agents")
set(CPACK_PACKAGE_DESCRIPTION
"Runs an agent's commands in sandboxes, under a policy for files, processes
and network. It serves the SDKs and CLIs of NVIDIA OpenShell.")
set(CPACK_STRIP_FILES ON)

# With DESTDIR, the units and the profile are written with the real prefix.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# SHLIBDEPS does not see the libraries that are loaded at their first use.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libarchive13, libcurl4 (>= 7.85), libpq5")

# A local sandbox has the host's programs, and agents take Python for granted.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS python3)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "docker.io | podman, e2fsprogs, git, openssh-client, qemu-system-x86")

# NVIDIA's has programs and a unit of the same names.
set(CPACK_DEBIAN_PACKAGE_CONFLICTS openshell)

set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script postinst prerm postrm)
    list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endforeach()

include(CPack)
