#include "base/options.h"
#include "base/text.h"
#include "tests/unit/unit.h"

static const struct flag flags[] = {
    { "name", 'n', "NAME", "NACRE_TEST_NAME", "A name" },
    { "keep", 'k', NULL, NULL, "A switch" },
    { "gpu", 0, "[N]", NULL, "An optional number" },
    { 0 },
};

static struct arena arena;
static struct options options;
static struct error error;

static int
parse(const char *line)
{
    arena_free(&arena);

    struct strings words = text_split(&arena, line, ' ');
    return options_parse(&options, &arena, (const struct flag *[]){ flags, NULL }, (int)words.count,
                         (char *const *)words.items, &error);
}

TEST(every_spelling_of_a_flag_gives_its_value)
{
    static const char *const lines[] = {
        "--name x", "--name=x", "-n x", "-nx", "-knx", "-ny -n=x"
    };

    for (size_t i = 0; i < COUNT(lines); i++) {
        CU_ASSERT_EQUAL(parse(lines[i]), 0);
        ASSERT_TEXT(options_get(&options, "name"), "x");
    }
}

TEST(operands_and_the_trailing_command_are_kept_apart)
{
    CU_ASSERT_EQUAL(parse("a --gpu b - -- --keep"), 0);
    CU_ASSERT(options.operands.count == 3 && options.trailing.count == 1);
    CU_ASSERT(options_has(&options, "gpu") && !options_has(&options, "keep"));
}

TEST(a_variable_stands_in_for_an_absent_flag)
{
    setenv("NACRE_TEST_NAME", "variable", 1);
    CU_ASSERT_EQUAL(parse("-k"), 0);
    ASSERT_TEXT(options_get(&options, "name"), "variable");
    CU_ASSERT_EQUAL(parse("-n flag"), 0);
    ASSERT_TEXT(options_get(&options, "name"), "flag");
    unsetenv("NACRE_TEST_NAME");
}

TEST(a_wrong_flag_is_explained)
{
    static const char *const cases[][2] = { { "--nmae x", "did you mean --name?" },
                                            { "--name", "needs a value" },
                                            { "--keep=1", "takes no value" },
                                            { "-z", "unknown flag -z" } };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_EQUAL(parse(cases[i][0]), -1);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
}
