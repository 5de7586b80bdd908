#include "cli/image/ignore.h"

#include "tests/unit/unit.h"

TEST(rules_exclude_as_dockers_do)
{
    static const struct {
        const char *text;
        const char *path;
        bool excluded;
    } cases[] = {
        { "*.key", "a.key", true },
        { "*.key", "in/a.key", false },
        { "**/*.key", "a.key", true },
        { "**/*.key", "far/in/a.key", true },
        { "*/temp*", "one/temporary/file", true },
        { "*/temp*", "one/two/temp", false },
        { "/build/", "build/out", true },
        { "./a/../build", "build", true },
        { "build", "builder", false },
        { "*.md\n!README*.md\nREADME-secret.md", "README.md", false },
        { "*.md\n!README*.md\nREADME-secret.md", "README-secret.md", true },
        { "*\n! src", "src/main.c", false },
        { "#a\n\n.", "#a", false },
        { "\xef\xbb\xbf  .env \r\nother\r\n", ".env", true },
        { "[^a]?", "b1", true },
        { "[^a]?", "a1", false },
        { "{a,b}", "{a,b}", true },
        { "\\*", "a", false },
    };
    cleanup_arena struct arena arena = { 0 };
    struct ignore ignore;
    struct error error;

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_FATAL(ignore_parse(&ignore, &arena, cases[i].text, &error) == 0);
        ASSERT_TEXT(
            ignore_excludes(&ignore, cases[i].path) == cases[i].excluded ? "" : cases[i].text, "");
    }

    CU_ASSERT(ignore_parse(&ignore, &arena, "a\n[b", &error) < 0);
    ASSERT_CONTAINS(error.message, "line 2");
}

static const char *
random_path(struct arena *arena, size_t kinds)
{
    static const char *const names[] = { "a", "ab", "b", "*", "**", "a?" };
    const char *path = names[unit_random(kinds)];

    while (unit_random(2) == 0)
        path = arena_printf(arena, "%s/%s", path, names[unit_random(kinds)]);
    return path;
}

TEST(no_folder_is_skipped_that_holds_something_wanted)
{
    for (int round = 0; round < 5000; round++) {
        cleanup_arena struct arena arena = { 0 };
        const char *text =
            arena_printf(&arena, "%s\n!%s", random_path(&arena, 6), random_path(&arena, 6));
        const char *folder = random_path(&arena, 3);
        const char *path = arena_printf(&arena, "%s/%s", folder, random_path(&arena, 3));
        struct ignore ignore;
        struct error error;

        CU_ASSERT_FATAL(ignore_parse(&ignore, &arena, text, &error) == 0);
        if (ignore_excludes(&ignore, folder) && !ignore_may_spare_below(&ignore, folder))
            CU_ASSERT(ignore_excludes(&ignore, path));
    }
}
