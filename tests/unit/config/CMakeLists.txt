add_unit_tests(config config)
target_compile_definitions(test-config PRIVATE
    EXAMPLE_FILE="${PROJECT_SOURCE_DIR}/config/gateway.example.yaml")
