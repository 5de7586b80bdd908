#include "policy/command_pattern.h"

#include "base/text.h"
#include "policy/simple_command.h"
#include "tests/unit/unit.h"

static bool
frees(const char *pattern, const char *line)
{
    const char *const command[] = { "bash", "-c", line };

    return command_patterns_match(&pattern, 1, command, COUNT(command)) != NULL;
}

TEST(a_pattern_matches_word_by_word)
{
    static const struct {
        const char *pattern;
        const char *line;
        bool is_freed;
    } cases[] = {
        { "ls", " ls\n", true },
        { "ls", "ls -l", false },
        { "ls *", "ls", true },
        { "ls *", "ls -l *.c ~", true },
        { "ls *", "lsof", false },
        { "ls *", "./ls", false },
        { "ls *", "/bin/sh -c 'ls -l'", true },
        { "ls *", "./sh -c 'ls -l'", false },
        { "git status", "g'i't \"sta\"tus", true },
        { "git status", "'git status'", false },
        { "cat *.txt", "cat a.txt", true },
        { "cat *.txt", "cat a.txt b.txt", false },
        { "cat *.txt", "cat *.txt", false },
        { "cat *.txt", "cat {/etc/passwd,a}.txt", false },
        { "sort *.txt", "sort -oa.txt", false },
        { "ls -*", "ls -la", true },
        { "ls -{l,-all}", "ls --all", true },
        { "cat src/**", "cat src/a/b", true },
        { "cat src/**", "cat src/../../etc/passwd", false },
        { "ls src/*", "ls src/..", false },
        { "ls ..", "ls ..", true },
        { "git diff HEAD~1", "git diff HEAD~1", true },
        { "ls ?", "ls ~", false },
        { "ls a=?", "ls a=~", false },
        { "printf *", "printf '%s\\n' a", true },
        { "printf *", "printf -v 'a['{'$',}'(id)]'", false },
        { "test *", "test -f a", true },
        { "test *", "test -v a?*", false },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_TEXT(
            frees(cases[i].pattern, cases[i].line) == cases[i].is_freed ? "" : cases[i].line, "");
}

TEST(no_pattern_frees_more_than_one_simple_command)
{
    static const char *const lines[] = {
        "a; b",    "a && b",      "a & b",       "a | b",
        "a > b",   "a < b",       "a\nb",        "a $(b)",
        "a `b`",   "a \"$(b)\"",  "a $b",        "a <(b)",
        "(a)",     "A=b c",       "a # '\nb #'", "a 'b",
        "a \\\nb", "! a",         "time a",      "{ a }",
        "",        "bash -lc a",  "*",           "a $'\\''; b",
        "a <<b",   "sh -c 'a;b'", "sh -c a b",   "test -v 'a[$(b)]'",
    };

    for (size_t i = 0; i < COUNT(lines); i++)
        ASSERT_TEXT(frees("*", lines[i]) ? lines[i] : "", "");
}

TEST(a_pattern_that_could_never_match_is_refused)
{
    static const char *const patterns[] = { "",      " ",    "a; b",     "a > b",   "echo $A",
                                            "a 'b'", "a [b", "a {-l,b}", "a {b,-l}" };
    struct error error;

    for (size_t i = 0; i < COUNT(patterns); i++)
        CU_ASSERT_EQUAL(command_patterns_check(&patterns[i], 1, &error), -1);
}

static char *
random_word(const char *letters, struct arena *arena)
{
    size_t length = unit_random(6);
    char *word = arena_alloc(arena, length + 1, 1);

    for (size_t i = 0; i < length; i++)
        word[i] = letters[unit_random(strlen(letters))];
    return word;
}

TEST(quoted_words_are_read_back_as_they_were)
{
    for (int round = 0; round < 2000; round++) {
        cleanup_arena struct arena arena = { 0 };
        const char *letters = "ab \"\\;&|<>()$`*#=";
        const char *words[] = { "a", random_word(letters, &arena), random_word(letters, &arena) };
        struct simple_command command;

        CU_ASSERT_FATAL(
            simple_command_parse(simple_command_quote(words, 3, &arena), &arena, &command));
        CU_ASSERT_EQUAL_FATAL(command.n_literal, 3);
        for (size_t i = 0; i < COUNT(words); i++)
            ASSERT_TEXT(command.words.items[i], words[i]);
    }
}

TEST(different_words_are_shown_differently_and_inertly)
{
    for (int round = 0; round < 2000; round++) {
        cleanup_arena struct arena arena = { 0 };
        const char *one = random_word("\\'n\n\x1b\xff", &arena);
        const char *other = random_word("\\'n\n\x1b\xff", &arena);
        const char *shown = simple_command_quote(&one, 1, &arena);

        ASSERT_TEXT(text_escaped(&arena, shown), shown);
        CU_ASSERT_EQUAL(text_equal(shown, simple_command_quote(&other, 1, &arena)),
                        text_equal(one, other));
    }
}
