#include "cli/input.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "proto/annotations.h"

/* Leaves room, in what a gateway will hold, for the arguments and variables. */
#define MAX_WHOLE (896 * KIB)
#define PATIENCE_MS 2000

static bool
input_is_null(void)
{
    struct stat input, null;

    return fstat(STDIN_FILENO, &input) == 0 && S_ISCHR(input.st_mode) &&
           stat("/dev/null", &null) == 0 && input.st_rdev == null.st_rdev;
}

/* If the gateway will not say, it will refuse the command too, and that is the error to show. */
static bool
requires_approval(struct context *context, const ExecSandboxRequest *exec)
{
    GetSandboxRequest request = GET_SANDBOX_REQUEST__INIT;
    struct error ignored;

    request.workspace_scope = exec->workspace_scope;
    request.name = exec->sandbox;
    const SandboxResponse *reply =
        context_call(context, OPENSHELL(GetSandbox, sandbox_response), &request, &ignored);
    if (reply == NULL || reply->sandbox == NULL || reply->sandbox->metadata == NULL)
        return false;

    const char *value = MAP_GET(reply->sandbox->metadata, annotations, ANNOTATION_REQUIRE_APPROVAL);
    return value != NULL && text_equal(value, "true");
}

static enum input_plan
read_ahead(struct buffer *input, struct error *error)
{
    struct pollfd source = { STDIN_FILENO, POLLIN, 0 };
    int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;

    while (input->size < MAX_WHOLE) {
        if (poll(&source, 1, (int)MAX(0, deadline_ms - clock_steady_ms())) == 0)
            break;

        /* nohup(1) says "no input" with a descriptor that is open only for writing. */
        ssize_t size = buffer_read(input, STDIN_FILENO, MAX_WHOLE);
        if (size == 0 || (size < 0 && errno == EBADF))
            return INPUT_WHOLE;
        if (size < 0 && errno != EAGAIN) {
            error_errno(error, "cannot read the input");
            return INPUT_FAILED;
        }
    }
    return INPUT_STREAMED;
}

enum input_plan
input_prepare(struct context *context, ExecSandboxRequest *request, struct error *error)
{
    cleanup_buffer struct buffer input = { 0 };

    if (!request->tty && input_is_null())
        return INPUT_WHOLE;
    if (!requires_approval(context, request))
        return INPUT_STREAMED;
    if (isatty(STDIN_FILENO))
        return INPUT_OPTIONAL;

    enum input_plan plan = read_ahead(&input, error);
    request->stdin.data = arena_copy(&context->arena, buffer_text(&input), input.size);
    request->stdin.len = input.size;
    return plan;
}
