pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

add_library(confine STATIC confine.c)
target_link_libraries(confine PUBLIC base PRIVATE PkgConfig::SECCOMP)
