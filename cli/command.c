#include "cli/command.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/interrupt.h"
#include "cli/output.h"

const struct flag command_global_flags[] = {
    { "gateway", 'g', "GATEWAY", "OPENSHELL_GATEWAY", "Use this gateway, not the active one" },
    { "gateway-endpoint", 0, "URL", "OPENSHELL_GATEWAY_ENDPOINT", "Connect to this address" },
    { "gateway-insecure", 0, NULL, NULL, NULL },
    { "workspace", 0, "NAME", "OPENSHELL_WORKSPACE", "Work in this workspace, not in default" },
    { "verbose", 'v', NULL, NULL, "Log each call to stderr" },
    { "help", 'h', NULL, NULL, "Show help" },
    { "version", 'V', NULL, NULL, "Show the version" },
    { 0 },
};

static const struct flag output_flags[] = {
    { "output", 'o', "table|json|yaml", NULL, "How to print the result" },
    { 0 },
};

static void
enter(struct invocation *invocation, const struct command *command)
{
    const struct flag **table = invocation->tables;

    invocation->command = command;
    if (command->flags != NULL)
        *table++ = command->flags;
    if (command->has_output)
        *table++ = output_flags;
    *table++ = command_global_flags;
    *table = NULL;
}

static bool
is_called(const struct command *command, const char *word)
{
    for (const char *const *alias = command->aliases; alias != NULL && *alias != NULL; alias++) {
        if (text_equal(word, *alias))
            return true;
    }
    return text_equal(word, command->name);
}

static int
descend(struct invocation *invocation, struct arena *arena, const char *word, struct error *error)
{
    struct strings names = { 0 };

    for (const struct command *const *next = invocation->command->children; *next != NULL; next++) {
        const struct command *child = *next;

        if (is_called(child, word)) {
            invocation->path = arena_printf(arena, "%s %s", invocation->path, child->name);
            enter(invocation, child);
            return 0;
        }
        if (child->summary != NULL)
            strings_add(&names, arena, child->name);
    }

    const char *nearest = text_nearest(word, names.items, names.count);
    if (nearest != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "unknown command \"%s\"; did you mean \"%s\"?", word, nearest);
    return error_set(error, ERROR_INVALID_ARGUMENT, "unknown command \"%s\"; choose from: %s", word,
                     text_join(arena, names.items, names.count, ", "));
}

/* A flag that does not parse on its own is followed by its value, or is reported later. */
static bool
stands_alone(const struct invocation *invocation, struct arena *arena, const char *flag)
{
    struct options options;
    struct error error;

    return options_parse(&options, arena, invocation->tables, 1, (char *const *)&flag, &error) == 0;
}

int
command_find(struct invocation *invocation, const struct command *root, struct arena *arena,
             size_t count, const char *const *arguments, struct error *error)
{
    struct strings *words = &invocation->words;
    size_t i = 0;

    *invocation = (struct invocation){ .path = output_program() };
    enter(invocation, root);

    while (i < count && !text_equal(arguments[i], "--")) {
        const char *word = arguments[i];
        bool is_flag = word[0] == '-' && word[1] != '\0';

        if (!is_flag && invocation->command->trailing == TRAILING_REQUIRED) {
            strings_add(words, arena, "--");
            break;
        }

        i++;
        if (is_flag || invocation->command->children == NULL)
            strings_add(words, arena, word);
        else if (text_equal(word, "help"))
            strings_add(words, arena, "--help");
        else if (descend(invocation, arena, word, error) < 0)
            return -1;

        if (is_flag && i < count && !stands_alone(invocation, arena, word))
            strings_add(words, arena, arguments[i++]);
    }

    while (i < count)
        strings_add(words, arena, arguments[i++]);
    return 0;
}

static int
check_operands(const struct command *command, struct context *context, struct error *error)
{
    const struct strings *given = &context->options.operands;
    const char *usage = command->operands == NULL ? "" : command->operands;
    struct strings expected = text_split(&context->arena, usage, ' ');

    if (given->count < expected.count && expected.items[given->count][0] != '[')
        return error_set(error, ERROR_INVALID_ARGUMENT, "%s is missing",
                         expected.items[given->count]);
    if (given->count > expected.count && !text_ends_with(usage, "..."))
        return error_set(error, ERROR_INVALID_ARGUMENT, "unexpected argument \"%s\"%s",
                         given->items[expected.count],
                         command->trailing == TRAILING_OPTIONAL ? "; a command goes after --" : "");
    if (command->trailing == TRAILING_REQUIRED && context->options.trailing.count == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "COMMAND is missing");
    return 0;
}

static int
check_conflicts(const struct command *command, struct context *context, struct error *error)
{
    for (const char *const *set = command->conflicts; set != NULL && *set != NULL; set++) {
        struct strings names = text_split(&context->arena, *set, ' ');
        const char *seen = NULL;

        for (size_t i = 0; i < names.count; i++) {
            if (!options_has(&context->options, names.items[i]))
                continue;
            if (seen != NULL)
                return error_set(error, ERROR_INVALID_ARGUMENT, "--%s cannot be used with --%s",
                                 seen, names.items[i]);
            seen = names.items[i];
        }
    }
    return 0;
}

int
command_parse(const struct invocation *invocation, struct context *context, struct error *error)
{
    const struct command *command = invocation->command;
    struct options *options = &context->options;
    char *const none[] = { NULL };
    char *const *words =
        invocation->words.count > 0 ? (char *const *)invocation->words.items : none;

    if (options_parse(options, &context->arena, invocation->tables, (int)invocation->words.count,
                      words, error) < 0)
        return -1;
    if (options_has(options, "help") || options_has(options, "version"))
        return 0;

    if (options_has(options, "gateway-insecure"))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "--gateway-insecure is refused: a gateway is always verified\n"
                         "Register it with its CA: %s gateway add URL --certs FOLDER",
                         output_program());

    if (command->trailing == TRAILING_NONE) {
        for (size_t i = 0; i < options->trailing.count; i++)
            strings_add(&options->operands, &context->arena, options->trailing.items[i]);
        options->trailing = (struct strings){ 0 };
    }
    if (check_operands(command, context, error) < 0 || check_conflicts(command, context, error) < 0)
        return -1;

    const char *format = command->has_output ? options_get(options, "output") : NULL;
    return format == NULL ? 0 : document_parse_format(format, &context->format, error);
}

/* Nothing is less safe without these, so a shell that has them can still use the CLI. */
static void
warn_of_unread_variables(void)
{
    static const char *const variables[][2] = {
        { "OPENSHELL_GATEWAY_INSECURE", "a gateway is always verified" },
        { "OPENSHELL_SYSTEM_GATEWAY_DIR", "only this user's gateways are read" },
    };

    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *value = getenv(variables[i][0]);

        if (!text_empty(value) && !text_equal(value, "false") && !text_equal(value, "0"))
            output_warning("%s has no effect: %s", variables[i][0], variables[i][1]);
    }
}

static int
report_misuse(const struct invocation *invocation, const struct error *error)
{
    output_error(error);
    help_print_hint(invocation, stderr);
    return EXIT_USAGE;
}

int
command_run(const struct command *root, size_t count, const char *const *arguments)
{
    cleanup_context struct context context = { 0 };
    struct invocation invocation;
    struct error error;

    if (command_find(&invocation, root, &context.arena, count, arguments, &error) < 0 ||
        command_parse(&invocation, &context, &error) < 0)
        return report_misuse(&invocation, &error);

    if (options_has(&context.options, "version")) {
        output_line(stdout, STYLE_PLAIN, "%s %s (Nacre)", output_program(), NACRE_VERSION);
        return EXIT_SUCCESS;
    }
    if (options_has(&context.options, "help") || invocation.command->run == NULL) {
        help_print(&invocation, stdout);
        return EXIT_SUCCESS;
    }
    if (options_has(&context.options, "verbose"))
        log_set_level(LOG_LEVEL_DEBUG);
    warn_of_unread_variables();

    int status = invocation.command->run(&context, &error);
    if (status >= 0)
        return status;
    if (context.misused)
        return report_misuse(&invocation, &error);

    if (!interrupt_is_pending())
        output_error(&error);
    return EXIT_FAILURE;
}
