/* `openshell-gateway import-config`. */
#include <unistd.h>

#include "base/file.h"
#include "base/options.h"
#include "base/text.h"
#include "config/import/import.h"
#include "config/import/toml.h"
#include "gateway/command/subcommand.h"

static void
print_list(const char *title, const struct strings *lines, struct arena *arena)
{
    if (lines->count > 0)
        (void)fprintf(stderr, "%s:\n", title);
    for (size_t i = 0; i < lines->count; i++)
        (void)fprintf(stderr, "  %s\n", text_escaped(arena, lines->items[i]));
}

static int
import(const struct options *options, struct arena *arena, struct error *error)
{
    cleanup_buffer struct buffer text = { 0 };
    cleanup_free char *folder = getcwd(NULL, 0);
    struct imported imported;

    if (folder == NULL)
        return error_errno(error, "cannot tell the current folder");
    if (options->operands.count != 1 || options->trailing.count > 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "name one FILE: OpenShell's gateway.toml");

    const char *file = options->operands.items[0];
    if (file_read(AT_FDCWD, file, TOML_MAX_SIZE, &text, error) < 0 ||
        import_config(&imported, arena, file, text.data, text.size, folder, error) < 0)
        return -1;
    if (file_write_all(STDOUT_FILENO, imported.yaml, strlen(imported.yaml)) < 0)
        return error_errno(error, "cannot write the settings");

    print_list("Not carried over", &imported.left_out, arena);
    print_list("Good to know", &imported.remarks, arena);
    return 0;
}

const struct subcommand import_command = {
    .name = "import-config",
    .description =
        "Prints the settings of OpenShell's gateway.toml as a file for --config. Each key\n"
        "that it cannot carry over is listed on stderr, with the reason.\n",
    .usage = "FILE",
    .example = "gateway.toml > gateway.yaml",
    .run = import,
};
