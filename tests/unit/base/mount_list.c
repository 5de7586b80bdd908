#include "base/mount_list.h"
#include "base/path.h"
#include "base/text.h"
#include "tests/unit/unit.h"

TEST(mounts_are_tidied_and_may_hold_colons)
{
    cleanup_arena struct arena arena = { 0 };
    struct mount_list list;
    struct error error;

    CU_ASSERT_FATAL(
        mount_list_parse(&list, &arena, "/a//b/.:/data/:ro\r\n\n/x:y z:/x:y z:rw\n", &error) == 0);
    CU_ASSERT_FATAL(list.count == 2);
    ASSERT_TEXT(list.items[0].host, "/a/b");
    ASSERT_TEXT(list.items[0].destination, "/data");
    ASSERT_TEXT(list.items[1].host, "/x:y z");
    ASSERT_TEXT(list.items[1].destination, "/x:y z");
    CU_ASSERT(list.items[0].read_only && !list.items[1].read_only);
}

TEST(a_bad_mount_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        { "/a", "HOST:DEST" },
        { "a:/b", "absolute" },
        { "/a/../b:/b", "\"..\"" },
        { "/a:/b:RO", "ro, rw" },
        { "/a:/", "sandbox's own" },
        { "/a://dev/./nacre", "/dev is the sandbox's own" },
        { "/a:/b\n/c:/b/d", "overlaps /b" },
    };
    cleanup_arena struct arena arena = { 0 };
    struct mount_list list;
    struct error error;
    const char *many = "";

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_FATAL(mount_list_parse(&list, &arena, cases[i][0], &error) < 0);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }

    for (int i = 0; i <= MOUNT_LIST_MAX; i++) {
        CU_ASSERT(mount_list_parse(&list, &arena, many, &error) == 0);
        many = arena_printf(&arena, "%s/a:/%d\n", many, i);
    }
    CU_ASSERT(mount_list_parse(&list, &arena, many, &error) < 0);
}

TEST(a_tidy_path_is_its_own_tidy_form_and_never_climbs)
{
    static const char *const pieces[] = { "/", "/", ".", "a" };

    for (int round = 0; round < 2000; round++) {
        cleanup_arena struct arena arena = { 0 };
        const char *path = "/";

        for (uint64_t left = unit_random(10); left > 0; left--)
            path = arena_printf(&arena, "%s%s", path, pieces[unit_random(COUNT(pieces))]);

        const char *tidy = path_tidy(&arena, path);
        CU_ASSERT((tidy == NULL) == (strstr(arena_printf(&arena, "%s/", path), "/../") != NULL));
        if (tidy != NULL) {
            ASSERT_TEXT(path_tidy(&arena, tidy), tidy);
            CU_ASSERT(strstr(tidy, "//") == NULL && strstr(tidy, "/./") == NULL);
        }
    }
}
