#include "cli/help.h"

#include "cli/output.h"

static void
print_section(const char *title, FILE *out)
{
    (void)fputc('\n', out);
    output_line(out, STYLE_BOLD, "%s", title);
}

static void
print_synopsis(const struct invocation *invocation, FILE *out)
{
    static const char *const trailing[] = {
        [TRAILING_NONE] = "",
        [TRAILING_OPTIONAL] = " [-- COMMAND...]",
        [TRAILING_REQUIRED] = " [--] COMMAND...",
    };
    const struct command *command = invocation->command;

    (void)fputs(invocation->path, out);
    if (command->children != NULL)
        (void)fputs(command->run == NULL ? " COMMAND" : " [COMMAND]", out);
    (void)fputs(" [FLAGS]", out);
    if (command->operands != NULL)
        (void)fprintf(out, " %s", command->operands);
    (void)fprintf(out, "%s\n", trailing[command->trailing]);
}

static void
print_children(const struct command *group, FILE *out)
{
    cleanup_arena struct arena arena = { 0 };
    struct grid grid = { .arena = &arena, .columns = 2 };

    for (const struct command *const *child = group->children; *child != NULL; child++) {
        if ((*child)->summary != NULL) {
            grid_add(&grid, STYLE_PLAIN, arena_printf(&arena, "  %s", (*child)->name));
            grid_add(&grid, STYLE_PLAIN, (*child)->summary);
        }
    }
    print_section("COMMANDS", out);
    grid_print(&grid, out);
}

void
help_print(const struct invocation *invocation, FILE *out)
{
    const struct command *command = invocation->command;

    if (command->summary != NULL)
        (void)fprintf(out, "%s\n", command->summary);
    if (command->details != NULL)
        (void)fprintf(out, "\n%s", command->details);

    print_section("USAGE", out);
    (void)fputs("  ", out);
    print_synopsis(invocation, out);

    if (command->aliases != NULL) {
        print_section("ALIAS", out);
        for (const char *const *alias = command->aliases; *alias != NULL; alias++)
            (void)fprintf(out, "  %s\n", *alias);
    }
    if (command->children != NULL)
        print_children(command, out);

    for (const struct flag *const *table = invocation->tables; *table != NULL; table++) {
        if (*table == command_global_flags)
            print_section("GLOBAL FLAGS", out);
        else if (table == invocation->tables)
            print_section("FLAGS", out);
        options_print_help(*table, out);
    }

    print_section("EXAMPLES", out);
    for (const char *const *example = command->examples; *example != NULL; example++)
        (void)fprintf(out, "  $ %s %s\n", output_program(), *example);
}

void
help_print_hint(const struct invocation *invocation, FILE *out)
{
    (void)fputs("\nUsage: ", out);
    print_synopsis(invocation, out);
    (void)fprintf(out, "For more, run: %s --help\n", invocation->path);
}
