add_library(drivers STATIC
    driver.c
)
target_link_libraries(drivers PUBLIC base)

add_subdirectory(local)
