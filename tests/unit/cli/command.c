#include "cli/command.h"

#include "base/text.h"
#include "tests/unit/unit.h"

static struct invocation invocation;
static struct error error;

static int
read_line(struct context *context, const char *line)
{
    struct strings words = text_split(&context->arena, line, ' ');

    if (command_find(&invocation, &root_command, &context->arena, words.count, words.items,
                     &error) < 0)
        return -1;
    return command_parse(&invocation, context, &error);
}

static const char *
joined(struct context *context, struct strings words)
{
    return text_join(&context->arena, words.items, words.count, " ");
}

TEST(global_flags_go_before_between_or_after_the_commands)
{
    static const char *const lines[] = {
        "-g list sandbox get a",        "sb --gateway list get a",   "sandbox get -glist a",
        "sandbox get a --gateway=list", "-vg list sandbox get -- a",
    };

    for (size_t i = 0; i < COUNT(lines); i++) {
        cleanup_context struct context context = { 0 };

        CU_ASSERT_FATAL(read_line(&context, lines[i]) == 0);
        ASSERT_TEXT(invocation.path, "openshell sandbox get");
        ASSERT_TEXT(options_get(&context.options, "gateway"), "list");
        ASSERT_TEXT(joined(&context, context.options.operands), "a");
    }
}

TEST(the_flags_of_an_executed_command_are_its_own)
{
    cleanup_context struct context context = { 0 };

    CU_ASSERT_FATAL(read_line(&context, "sandbox exec -n help grep -n --help -- x") == 0);
    ASSERT_TEXT(options_get(&context.options, "name"), "help");
    CU_ASSERT(!options_has(&context.options, "help"));
    ASSERT_TEXT(joined(&context, context.options.trailing), "grep -n --help -- x");
}

TEST(a_wrong_command_line_is_explained)
{
    static const char *const cases[][2] = {
        { "sandbx list", "did you mean \"sandbox\"?" },
        { "sandbox zzzzzz", "choose from: create, list" },
        { "sandbox list --selecter a=b", "did you mean --selector?" },
        { "sandbox list --ids --names", "--ids cannot be used with --names" },
        { "sandbox list -o xml", "not one of: table, json, yaml" },
        { "sandbox get a b", "unexpected argument \"b\"" },
        { "sandbox create bash", "a command goes after --" },
        { "sandbox exec -n a", "COMMAND is missing" },
        { "sandbox exec -n", "--name needs a value" },
        { "gateway add", "ENDPOINT is missing" },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        cleanup_context struct context context = { 0 };

        CU_ASSERT_FATAL(read_line(&context, cases[i][0]) < 0);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
}

static void
check_example(const char *example)
{
    cleanup_context struct context context = { 0 };
    const char *line = arena_copy(&context.arena, example, strcspn(example, "<>|"));
    struct strings words = text_split(&context.arena, line, ' ');

    if (text_empty(words.items[words.count - 1]))
        words.count--;
    if (read_line(&context, joined(&context, words)) < 0)
        ASSERT_TEXT(error.message, example);
    CU_ASSERT(invocation.command->run != NULL || options_has(&context.options, "help"));
}

static void
check_command(const struct command *command)
{
    CU_ASSERT(command->run != NULL || command->children != NULL);
    CU_ASSERT_FATAL(command->examples != NULL && command->examples[0] != NULL);

    for (const char *const *example = command->examples; *example != NULL; example++)
        check_example(*example);
    for (const struct command *const *child = command->children; child && *child; child++)
        check_command(*child);
}

TEST(every_command_has_examples_that_parse)
{
    check_command(&root_command);
}
