/* Libraries: cli */
#include <assert.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/rpc/grpc.h"

static void
try_as_answer(struct slice bytes)
{
    cleanup_buffer struct buffer input = { 0 };
    struct slice message;
    struct error error;

    assert(grpc_decode_status(bytes) <= ERROR_UNAUTHENTICATED);
    grpc_decode_message(error.message, sizeof error.message, bytes);
    assert(strlen(error.message) <= bytes.size);

    buffer_append(&input, bytes.data, bytes.size);
    if (grpc_peek_message(&input, &message, &error) > 0)
        assert(message.size + GRPC_PREFIX_SIZE <= bytes.size);
}

static void
try_as_endpoint(const char *url)
{
    struct endpoint endpoint;
    struct endpoint again;
    struct error error;

    if (endpoint_parse(url, &endpoint, &error) < 0)
        return;
    assert(endpoint_parse(endpoint.authority, &again, &error) == 0);
    assert(text_equal(endpoint.host, again.host) && endpoint.port == again.port);
}

/* The line is only read. No command runs. */
static void
try_as_command_line(const char *line)
{
    cleanup_context struct context context = { 0 };
    struct strings words = text_split(&context.arena, line, ' ');
    struct invocation invocation;
    struct error error;

    if (command_find(&invocation, &root_command, &context.arena, words.count, words.items,
                     &error) == 0)
        (void)command_parse(&invocation, &context, &error);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);

    try_as_answer((struct slice){ data, size });
    try_as_endpoint(text);
    try_as_command_line(text);
    return 0;
}
