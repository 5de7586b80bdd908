add_unit_tests(vm drivers confine)
target_sources(test-vm PRIVATE
    ${PROJECT_SOURCE_DIR}/drivers/local/launcher/report.c
    ${PROJECT_SOURCE_DIR}/drivers/vm/keeper/jail.c
)
