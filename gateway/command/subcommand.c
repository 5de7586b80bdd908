#include "gateway/command/subcommand.h"

#include "base/text.h"

static const struct flag help_flags[] = {
    { "help", 'h', NULL, NULL, "Print this help" },
    { 0 },
};

static void
print_help(const struct subcommand *command, const struct flag *const *tables)
{
    printf("%s\nUsage: openshell-gateway %s %s\n\n", command->description, command->name,
           command->usage);
    for (; *tables != NULL; tables++)
        options_print_help(*tables, stdout);
    printf("\nExample: openshell-gateway %s %s\n", command->name, command->example);
}

int
subcommand_run(const struct subcommand *command, int argc, char *const *argv)
{
    const struct flag *const tables[] = { help_flags, command->flags, NULL };
    cleanup_arena struct arena arena = { 0 };
    struct options options;
    struct error error;
    int status = EXIT_SUCCESS;

    if (options_parse(&options, &arena, tables, argc, argv, &error) < 0)
        status = SUBCOMMAND_MISUSED;
    else if (options_has(&options, "help"))
        print_help(command, tables);
    else
        status = command->run(&options, &arena, &error);

    if (status < 0)
        (void)fprintf(stderr, "openshell-gateway %s: %s\n", command->name,
                      text_escaped(&arena, error.message));
    return abs(status);
}
