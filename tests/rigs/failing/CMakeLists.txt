# Copies of our programs in which a chosen step fails (see plan.h). They are linked from the very
# objects of the real ones, which so need no hook.

pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

add_library(failing_allocations OBJECT allocations.c plan.c)
foreach(name must_allocate xasprintf xcalloc xmalloc xreallocarray xstrdup xstrndup xvasprintf)
    target_link_options(failing_allocations INTERFACE LINKER:--wrap=${name})
endforeach()

foreach(program nacre-launcher nacre-supervisor openshell-gateway)
    get_target_property(libraries ${program} LINK_LIBRARIES)

    add_executable(failing-${program} $<TARGET_OBJECTS:${program}>)
    add_dependencies(failing-${program} ${program})
    target_link_libraries(failing-${program} PRIVATE failing_allocations ${libraries})
    target_link_options(failing-${program} PRIVATE $<TARGET_PROPERTY:${program},LINK_OPTIONS>)

    get_target_property(is_movable ${program} POSITION_INDEPENDENT_CODE)
    set_target_properties(failing-${program} PROPERTIES
        OUTPUT_NAME ${program}
        POSITION_INDEPENDENT_CODE ${is_movable}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/failing)
endforeach()

target_sources(failing-openshell-gateway PRIVATE writes.c)
target_link_libraries(failing-openshell-gateway PRIVATE PkgConfig::SQLITE)
