# Compiler settings and options for every folder.

option(NACRE_TESTS "Build the unit tests" ON)
option(NACRE_WERROR "Treat warnings as errors" $ENV{NACRE_WERROR})
option(NACRE_FUZZ "Build the fuzz targets, which need clang" OFF)
option(NACRE_SUPERVISOR_ONLY "Need only the libraries that the supervisor links" OFF)
set(NACRE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(CheckPIESupported)
check_pie_supported()
find_package(PkgConfig REQUIRED)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE NACRE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wvla
                    -fstack-protector-strong -ffunction-sections -fdata-sections)
add_link_options(LINKER:-z,relro,-z,now,--gc-sections,--as-needed)

# Assertions guard invariants, so they stay in every kind of build.
add_compile_options(-UNDEBUG)

if(NACRE_WERROR)
    add_compile_options(-Werror)
endif()

if(NACRE_SANITIZE)
    add_compile_options(-fsanitize=${NACRE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${NACRE_SANITIZE})
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

if(NACRE_FUZZ)
    if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
        message(FATAL_ERROR "NACRE_FUZZ needs clang: configure with -DCMAKE_C_COMPILER=clang")
    endif()
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
