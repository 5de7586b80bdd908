#include "cli/mount.h"

#include "base/mount_list.h"
#include "base/text.h"
#include "proto/annotations.h"
#include "proto/map.h"

static const char *
with_real_host(struct arena *arena, const char *given, struct error *error)
{
    const char *separator = mount_list_separator(given);

    if (separator == NULL)
        return given;

    const char *host = arena_copy(arena, given, (size_t)(separator - given));
    cleanup_free char *real = realpath(host, NULL);
    if (real != NULL)
        return arena_printf(arena, "%s%s", real, separator);
    if (*host == '/')
        return given;

    error_errno(error, "cannot share \"%s\"", host);
    return NULL;
}

int
mount_read_flags(struct context *context, CreateSandboxRequest *request, struct error *error)
{
    struct arena *arena = &context->arena;
    struct strings given = options_all(&context->options, arena, "mount");
    struct mount_list mounts;

    if (given.count == 0)
        return 0;

    for (size_t i = 0; i < given.count; i++) {
        if ((given.items[i] = with_real_host(arena, given.items[i], error)) == NULL)
            return -1;
        if (strchr(given.items[i], '\n') != NULL)
            return context_misuse(context, error, "--mount: a path cannot have a line break");
    }

    const char *lines = text_join(arena, given.items, given.count, "\n");
    if (mount_list_parse(&mounts, arena, lines, error) < 0)
        return context_misuse(context, error, "--mount: %s", error->message);

    MAP_PUT(arena, request, annotations, ANNOTATION_MOUNTS, lines);
    return 0;
}
