#include <sys/stat.h>

#include "base/file.h"
#include "config/folders.h"
#include "config/registry.h"
#include "tests/unit/unit.h"

static struct arena arena;
static struct error error;
static struct registration found;

static void
start(void)
{
    arena_free(&arena);
    setenv("XDG_CONFIG_HOME", unit_folder(), 1);
    unsetenv("OPENSHELL_GATEWAY");
}

static int
add(const char *name, const char *key)
{
    struct registration gateway = {
        name, "https://127.0.0.1:9", "mtls", 9, false, "ca", "crt", key, NULL, { 0 }
    };

    return registry_write(&gateway, &error);
}

static const char *
path_of(const char *file)
{
    return arena_printf(&arena, "%s/%s", folders_config(&arena, &error), file);
}

TEST(a_registration_is_private_and_is_rewritten_only_when_it_changes)
{
    struct stat before, after;

    start();
    CU_ASSERT_EQUAL(add("a", "key"), 0);
    CU_ASSERT_EQUAL_FATAL(registry_find(&arena, "a", &found, &error), 0);
    ASSERT_TEXT(found.endpoint, "https://127.0.0.1:9");
    ASSERT_TEXT(found.key, "key");

    const char *key = path_of("gateways/a/mtls/tls.key");
    CU_ASSERT(stat(key, &before) == 0 && (before.st_mode & 0777) == 0600);
    CU_ASSERT(add("a", "key") == 0 && stat(key, &after) == 0 && after.st_ino == before.st_ino);
    CU_ASSERT(add("a", NULL) == 0 && stat(key, &after) < 0);
}

TEST(a_new_gateway_becomes_active_only_if_no_other_is)
{
    struct strings names;

    start();
    CU_ASSERT(registry_find(&arena, NULL, &found, &error) < 0 && error.code == ERROR_NOT_FOUND);
    CU_ASSERT(add("b", "key") == 0 && registry_select_if_none("b", &error) == 0);
    CU_ASSERT(add("a", "key") == 0 && registry_select_if_none("a", &error) == 0);
    ASSERT_TEXT(registry_active(&arena, &error), "b");
    CU_ASSERT(registry_list(&arena, &names, &error) == 0 && names.count == 2);

    CU_ASSERT_EQUAL(registry_select("c", &error), -1);
    ASSERT_CONTAINS(error.message, "there are: a, b");
    CU_ASSERT(registry_remove("b", &error) == 0 && registry_active(&arena, &error) == NULL);

    setenv("OPENSHELL_GATEWAY", "a", 1);
    CU_ASSERT_EQUAL(registry_find(&arena, NULL, &found, &error), 0);
}

TEST(a_selection_saved_by_an_editor_is_read)
{
    start();
    CU_ASSERT_EQUAL(add("g", "key"), 0);
    CU_ASSERT_EQUAL(file_replace(path_of("active_gateway"), "\xef\xbb\xbfg\r\n", 6, 0600, &error),
                    0);
    ASSERT_TEXT(registry_active(&arena, &error), "g");
}

TEST(no_name_leaves_the_folder)
{
    static const char *const names[] = { "", ".", "..", "../a", "a/b", "/a", "a\n" };

    start();
    for (size_t i = 0; i < COUNT(names); i++) {
        CU_ASSERT(add(names[i], "key") < 0 && error.code == ERROR_INVALID_ARGUMENT);
        CU_ASSERT(registry_remove(names[i], &error) < 0 && error.code == ERROR_INVALID_ARGUMENT);
    }
}

TEST(a_relative_xdg_folder_is_ignored)
{
    setenv("XDG_STATE_HOME", "relative", 1);
    setenv("HOME", "/home/u", 1);
    ASSERT_TEXT(folders_state(&arena, &error), "/home/u/.local/state/openshell/nacre");
}
