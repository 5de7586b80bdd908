#include "policy/glob.h"
#include "policy/host.h"
#include "policy/host_index.h"
#include "tests/unit/policy/fixture.h"

static const char *
random_text(const char *const *pieces, size_t n_pieces, size_t most)
{
    const char *text = "";

    for (size_t left = unit_random(most + 1); left > 0; left--)
        text = arena_printf(&fixture_arena, "%s%s", text, pieces[unit_random(n_pieces)]);
    return text;
}

/* The plain, slow way, with a dot as the separator. */
static bool
backtrack(const char *pattern, const char *text)
{
    size_t stars = strspn(pattern, "*");

    if (stars > 0)
        return backtrack(pattern + stars, text) ||
               (*text != '\0' && (stars > 1 || *text != '.') && backtrack(pattern, text + 1));
    if (*pattern == '\0' || *text == '\0')
        return *pattern == *text;
    return (*pattern == '?' ? *text != '.' : *pattern == *text) && backtrack(pattern + 1, text + 1);
}

TEST(one_star_stays_in_its_segment_and_two_do_not)
{
    CU_ASSERT(glob_match("/a/*/c", "/a/b/c", '/'));
    CU_ASSERT_FALSE(glob_match("/a/*", "/a/b/c", '/'));
    CU_ASSERT(glob_match("/a/**", "/a/b/c", '/'));
    CU_ASSERT_FALSE(glob_match("/a/**", "/ab", '/'));
    CU_ASSERT(glob_match("/**/refs*", "/refs", '/'));
    CU_ASSERT(glob_match("/**/refs*", "/a/b/refs1", '/'));
    CU_ASSERT_FALSE(glob_match("/**/refs", "/a/xrefs", '/'));
}

TEST(classes_and_escapes_match_one_character)
{
    CU_ASSERT(glob_match("v[0-9][!0][]-]", "v12-", '/'));
    CU_ASSERT_FALSE(glob_match("[!0]", "0", '/'));
    CU_ASSERT_FALSE(glob_match("[!0]", "/", '/'));
    CU_ASSERT(glob_match("\\*", "*", '/'));
    CU_ASSERT_FALSE(glob_match("\\*", "a", '/'));
}

TEST(a_pattern_that_defeats_backtracking_is_answered)
{
    const char *text = arena_printf(&fixture_arena, "%016000d", 0);

    CU_ASSERT_FALSE(glob_match("*0*0*0*0*0*0*0*0*0*0*0*0**0**0**0*1", text, '/'));
}

TEST(matching_agrees_with_backtracking)
{
    static const char *const pieces[] = { "a", "b", ".", "*", "?", "*" };

    for (int round = 0; round < 20000; round++) {
        const char *pattern = random_text(pieces, COUNT(pieces), 6);
        const char *text = random_text(pieces, 3, 7);

        CU_ASSERT_EQUAL(glob_match(pattern, text, '.'), backtrack(pattern, text));
    }
}

TEST(a_choice_matches_any_of_its_alternatives)
{
    CU_ASSERT(glob_match("/{issues,pulls}/*", "/pulls/1", '/'));
    CU_ASSERT_FALSE(glob_match("/{issues,pulls}/*", "/issues,pulls/1", '/'));
    CU_ASSERT(glob_match("/a{,/**}", "/a", '/') && glob_match("/a{,/**}", "/a/b/c", '/'));
    CU_ASSERT(glob_match("/{**/a,b}", "/a", '/'));
    CU_ASSERT_FALSE(glob_match("/x{**/a,b}", "/xa", '/'));
    CU_ASSERT(glob_match("{a\\,b,[,}]}", "a,b", '/') && glob_match("{a\\,b,[,}]}", "}", '/'));
    CU_ASSERT(glob_match("\\{a,b}", "{a,b}", '/'));
    CU_ASSERT(glob_has_choice("/a{,b}") && !glob_has_choice("/\\{a,[{]b}"));
}

TEST(choices_agree_with_trying_each_combination)
{
    static const char *const pieces[] = { "a", "b", ".", "?", "a*b", ".**." };

    for (int round = 0; round < 5000; round++) {
        const char *text = random_text(pieces, 3, 6);
        const char *part[6];
        bool expected = false;

        for (size_t i = 0; i < COUNT(part); i++)
            part[i] = random_text(pieces, COUNT(pieces), 2);
        for (size_t i = 0; i < 6; i++) {
            const char *one =
                arena_printf(&fixture_arena, "%s*.%s%s", part[i % 3], part[3], part[4 + i / 3]);

            expected = expected || backtrack(one, text);
        }

        const char *all = arena_printf(&fixture_arena, "{%s,%s,%s}*.%s{%s,%s}", part[0], part[1],
                                       part[2], part[3], part[4], part[5]);
        CU_ASSERT_EQUAL(glob_match(all, text, '.'), expected);
    }
}

static void
count_visit(const void *item, void *visits)
{
    ((int *)visits)[*(const size_t *)item]++;
}

TEST(the_index_visits_each_matching_host_pattern_once)
{
    static const char *const pieces[] = { "a", "b", "a.", "*", "*.", "**." };
    char patterns[200][HOST_SIZE];
    size_t numbers[COUNT(patterns)];
    struct host_index index = { 0 };
    struct error error;

    for (size_t i = 0; i < COUNT(patterns);) {
        const char *start = random_text(pieces, COUNT(pieces), 4);

        if (host_normalize_pattern(arena_printf(&fixture_arena, "%s.x.y", start), patterns[i],
                                   &error) < 0)
            continue;
        numbers[i] = i;
        host_index_add(&index, &fixture_arena, patterns[i], i % 2 ? 8 : 80, &numbers[i]);
        i++;
    }

    for (int round = 0; round < 500; round++) {
        const char *host = arena_printf(&fixture_arena, "%sa.x.y", random_text(pieces, 3, 4));
        int visits[COUNT(patterns)] = { 0 };

        host_index_visit(&index, host, 80, count_visit, visits);
        for (size_t i = 0; i < COUNT(patterns); i++)
            CU_ASSERT_EQUAL(visits[i], i % 2 == 0 && backtrack(patterns[i], host));
    }
}
