#include "drivers/image/reference.h"

#include "base/text.h"
#include "tests/unit/unit.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(references_get_their_full_names)
{
    static const char *const cases[][2] = {
        { "python", "docker.io/library/python:latest" },
        { "python:3.13-slim", "docker.io/library/python:3.13-slim" },
        { "localhost:5000", "docker.io/library/localhost:5000" },
        { "team/tool", "docker.io/team/tool:latest" },
        { "index.docker.io/python", "docker.io/library/python:latest" },
        { "localhost/a__b.c---d", "localhost/a__b.c---d:latest" },
        { "Registry.Example:5000/a/b/c:V_1", "registry.example:5000/a/b/c:V_1" },
        { "[::1]:5000/a", "[::1]:5000/a:latest" },
        { "python@" DIGEST, "docker.io/library/python@" DIGEST },
        { "python:3@" DIGEST, "docker.io/library/python:3@" DIGEST },
    };
    cleanup_arena struct arena arena = { 0 };
    struct reference reference;
    struct error error;

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_FATAL(reference_parse(&reference, &arena, cases[i][0], &error) == 0);
        ASSERT_TEXT(reference.full, cases[i][1]);
    }
    ASSERT_TEXT(reference_api_host(&reference), "registry-1.docker.io");
}

TEST(a_bad_reference_is_refused_with_its_fault)
{
    static const char *const cases[][2] = {
        { "", "its name must be letters" },
        { "Python", "lower case" },
        { "a/../b", "its name must be letters" },
        { "a___b", "its name must be letters" },
        { "a?b=c", "its name must be letters" },
        { "a/", "its name must be letters" },
        { "a:", "its tag" },
        { "a:-b", "its tag" },
        { "a:b\n", "its tag" },
        { "a@sha256:abc", "its digest" },
        { "a.b:port/c", "its registry" },
        { "./folder", "its registry" },
        { "https://example.com/a", "leave out the scheme" },
    };
    cleanup_arena struct arena arena = { 0 };
    struct reference reference;
    struct error error;

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_FATAL(reference_parse(&reference, &arena, cases[i][0], &error) < 0);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
}

TEST(a_full_name_is_its_own_full_name)
{
    static const char *const pieces[] = { "a", "B", "1", ".", "/", ":", "-", "_", "localhost" };

    for (int round = 0; round < 20000; round++) {
        cleanup_arena struct arena arena = { 0 };
        struct reference first, second;
        const char *text = "";
        struct error error;

        for (uint64_t n = 1 + unit_random(8); n > 0; n--)
            text = arena_printf(&arena, "%s%s", text, pieces[unit_random(COUNT(pieces))]);
        if (reference_parse(&first, &arena, text, &error) < 0)
            continue;

        CU_ASSERT_FATAL(reference_parse(&second, &arena, first.full, &error) == 0);
        ASSERT_TEXT(second.full, first.full);
    }
}

TEST(the_limit_on_a_name_counts_what_is_implied)
{
    cleanup_arena struct arena names = { 0 };
    struct reference parsed;
    struct error refusal;
    char name[REFERENCE_MAX_NAME] = "";
    size_t room = REFERENCE_MAX_NAME - strlen("docker.io/library/");

    memset(name, 'a', room);
    CU_ASSERT(reference_parse(&parsed, &names, name, &refusal) == 0);
    name[room] = 'a';
    CU_ASSERT(reference_parse(&parsed, &names, name, &refusal) < 0);
    ASSERT_CONTAINS(refusal.message, "over the limit");
}
