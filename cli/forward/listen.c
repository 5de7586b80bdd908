#include "base/host.h"
#include "base/number.h"
#include "base/tcp.h"
#include "base/text.h"
#include "cli/forward/forward.h"
#include "cli/output.h"

static int
parse(struct context *context, const char *text, struct forward *forward, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const char *host =
        colon == NULL ? "localhost" : arena_copy(&context->arena, text, (size_t)(colon - text));
    uint64_t port;

    forward->address =
        text_equal(host, "localhost") ? "127.0.0.1" : host_address(&context->arena, host);
    if (forward->address == NULL ||
        number_parse(colon == NULL ? text : colon + 1, 0, UINT16_MAX, &port, error) < 0)
        return context_misuse(context, error,
                              "\"%s\" is not [ADDRESS:]PORT, such as 8080 or 0.0.0.0:8080", text);

    forward->port = (uint16_t)port;
    if (forward->target.port == 0 && port == 0)
        return context_misuse(context, error, "the port must not be 0");
    return 0;
}

int
forward_listen(struct context *context, const char *local, struct forward *forward,
               struct error *error)
{
    if (parse(context, local, forward, error) < 0)
        return -1;
    if (forward->target.host == NULL)
        forward->target.host = "localhost";
    if (forward->target.port == 0)
        forward->target.port = forward->port;

    forward->listener = tcp_listen(forward->address, &forward->port, error);
    if (forward->listener < 0 && error->number == EADDRINUSE)
        return error_set(error, ERROR_ALREADY_EXISTS,
                         "%s is already in use\nSee whether a forward has it: %s forward list",
                         host_with_port(&context->arena, forward->address, forward->port),
                         output_program());
    return forward->listener < 0 ? -1 : 0;
}

void
forward_close(struct forward *forward)
{
    close_fd(&forward->listener);
}
