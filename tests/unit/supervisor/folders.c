#include "supervisor/folders.h"

#include "tests/unit/unit.h"

TEST(a_path_is_within_a_folder_only_at_a_slash)
{
    CU_ASSERT(path_is_within("/tmp", "/tmp"));
    CU_ASSERT(path_is_within("/tmp/a", "/tmp/"));
    CU_ASSERT(path_is_within("/tmp", "/"));
    CU_ASSERT_FALSE(path_is_within("/tmpfs", "/tmp"));
    CU_ASSERT_FALSE(path_is_within("/", "/tmp"));
    CU_ASSERT_FALSE(path_is_within("/tmp", ""));
}

TEST(system_folders_are_told_from_an_applications)
{
    const char *const system[] = { "/", "/usr", "/usr/local", "/etc/nginx", "/var", "/proc/1" };
    const char *const other[] = { "/app", "/usr/src/app", "/home/node", "/var/www", "/library" };

    for (size_t i = 0; i < COUNT(system); i++)
        CU_ASSERT(path_is_system(system[i]));
    for (size_t i = 0; i < COUNT(other); i++)
        CU_ASSERT_FALSE(path_is_system(other[i]));
}
