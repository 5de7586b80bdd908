/* The last-used sandbox of each gateway: a file with its workspace and its name, a line each. */
#include "cli/sandbox.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "config/folders.h"

#define MAX_SIZE (4 * KIB)

static char *
find_file(struct context *context, struct error *error)
{
    const struct registration *gateway = context_gateway(context, error);
    const char *folder = gateway == NULL ? NULL : folders_config(&context->arena, error);

    if (folder == NULL)
        return NULL;
    return arena_printf(&context->arena, "%s/gateways/%s/last_sandbox", folder, gateway->name);
}

/* "" if there is none for this workspace. */
static const char *
read_name(struct context *context, const char *path)
{
    struct error ignored;
    const char *contents = file_read_text(AT_FDCWD, path, MAX_SIZE, &context->arena, &ignored);
    struct strings lines = text_split(&context->arena, contents == NULL ? "" : contents, '\n');

    if (lines.count < 2 || !text_equal(lines.items[0], context_workspace(context)))
        return "";
    return lines.items[1];
}

/* Unlike file_replace this does not wait for the disk, which takes longer than a command does. */
static int
write_name(struct context *context, const char *path, const char *name, struct error *error)
{
    const char *contents =
        arena_printf(&context->arena, "%s\n%s", context_workspace(context), name);
    char *temporary = arena_printf(&context->arena, "%s.XXXXXX", path);
    cleanup_fd int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd >= 0 && file_write_all(fd, contents, strlen(contents)) == 0 &&
        rename(temporary, path) == 0)
        return 0;

    error_errno(error, "cannot write %s", path);
    if (fd >= 0)
        unlink(temporary);
    return -1;
}

const char *
sandbox_choose(struct context *context, const char *given, struct error *error)
{
    if (given != NULL)
        return given;

    const char *path = find_file(context, error);
    if (path == NULL)
        return NULL;

    const char *name = read_name(context, path);
    if (text_empty(name)) {
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "No sandbox name provided and no last-used sandbox\n"
                  "Name one of those shown by: %s sandbox list",
                  output_program());
        return NULL;
    }

    output_line(stderr, STYLE_DIM, "→ Using sandbox '%s' (last used)", name);
    return name;
}

void
sandbox_remember(struct context *context, const char *name)
{
    struct error error;
    const char *path = find_file(context, &error);

    if (path != NULL && !text_equal(read_name(context, path), name) &&
        write_name(context, path, name, &error) < 0)
        log_debug("%s", error.message);
}

void
sandbox_forget(struct context *context, const char *name)
{
    struct error ignored;
    const char *path = find_file(context, &ignored);

    if (path != NULL && text_equal(read_name(context, path), name))
        unlink(path);
}
