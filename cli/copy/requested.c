/* The uploads that a command line asks for with --upload PATH[:DESTINATION]. */
#include <string.h>

#include "cli/copy/copy.h"

static const char *
source_of(struct context *context, const char *wish)
{
    return arena_copy(&context->arena, wish, strcspn(wish, ":"));
}

int
copy_check_requested(struct context *context, struct error *error)
{
    struct strings wishes = options_all(&context->options, &context->arena, "upload");

    for (size_t i = 0; i < wishes.count; i++) {
        if (copy_check_source(source_of(context, wishes.items[i]), error) < 0)
            return error_wrap(error, "--upload");
    }
    return 0;
}

int
copy_requested(struct context *context, const char *sandbox, struct error *error)
{
    struct strings wishes = options_all(&context->options, &context->arena, "upload");

    for (size_t i = 0; i < wishes.count; i++) {
        const char *colon = strchr(wishes.items[i], ':');

        if (copy_upload(context, sandbox, source_of(context, wishes.items[i]),
                        colon == NULL ? NULL : colon + 1, error) < 0)
            return -1;
    }
    return 0;
}
