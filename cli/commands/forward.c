#include "base/host.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/forward/record.h"
#include "cli/sandbox.h"

static int
serve(struct context *context, const char *local, const char *given, struct tunnel_target target,
      struct error *error)
{
    cleanup_forward struct forward forward = { .listener = -1, .target = target };

    if (forward_listen(context, local, &forward, error) < 0 ||
        (forward.target.sandbox = sandbox_choose(context, given, error)) == NULL)
        return -1;

    if (options_has(&context->options, "background"))
        return forward_detach(context, &forward, error);
    return forward_serve(context, &forward, error);
}

static int
run_start(struct context *context, struct error *error)
{
    return serve(context, context_operand(context, 0), context_operand(context, 1),
                 (struct tunnel_target){ 0 }, error);
}

static int
run_service(struct context *context, struct error *error)
{
    const char *port_text = options_get(&context->options, "target-port");
    const char *host = options_get(&context->options, "target-host");
    const char *local = options_get(&context->options, "local");
    uint64_t port = 0;

    if (port_text == NULL)
        return context_misuse(context, error, "--target-port is required");
    if (context_number(context, "target-port", 1, UINT16_MAX, &port, error) < 0)
        return -1;
    if (host != NULL &&
        ((host = host_canonical(&context->arena, host, error)) == NULL || !host_is_loopback(host)))
        return context_misuse(context, error,
                              "--target-host must be localhost or a loopback address");

    return serve(context, local != NULL ? local : port_text, context_operand(context, 0),
                 (struct tunnel_target){ .host = host, .port = (uint16_t)port }, error);
}

static int
run_stop(struct context *context, struct error *error)
{
    const char *sandbox = context_operand(context, 1);
    struct forward_record *records;
    bool found = false;
    uint64_t port;

    if (number_parse(context_operand(context, 0), 1, UINT16_MAX, &port, error) < 0)
        return context_misuse(context, error, "PORT: %s", error->message);
    if (record_list(context, &records, error) < 0)
        return -1;

    for (const struct forward_record *record = records; record != NULL; record = record->next) {
        if (record->port != (int)port || (sandbox != NULL && !text_equal(sandbox, record->sandbox)))
            continue;
        if (record_stop(record, error) < 0)
            return -1;

        output_done(stderr, "Stopped forward of port %d for sandbox %s", record->port,
                    record->sandbox);
        found = true;
    }

    if (!found)
        output_warning("No active forward found for port %d", (int)port);
    return 0;
}

static int
print_documents(struct context *context, const struct forward_record *record, struct error *error)
{
    json_t *documents = json_array();

    for (; record != NULL; record = record->next) {
        json_t *document = json_object();

        document_put_text(document, "gateway", record->gateway);
        document_put_text(document, "workspace", record->workspace);
        document_put_text(document, "sandbox", record->sandbox);
        document_put_text(document, "bind_address", record->address);
        document_put_number(document, "port", record->port);
        document_put_number(document, "target_port", record->target_port);
        document_put_number(document, "pid", record->pid);
        json_array_append_new(documents, document);
    }
    return document_print(documents, context->format, stdout, error);
}

static int
run_list(struct context *context, struct error *error)
{
    struct arena *arena = &context->arena;
    struct forward_record *records;

    if (record_list(context, &records, error) < 0)
        return -1;
    if (context->format != FORMAT_TABLE)
        return print_documents(context, records, error);
    if (records == NULL) {
        output_line(stdout, STYLE_PLAIN, "No active forwards.");
        return 0;
    }

    struct grid grid = grid_start(arena, "SANDBOX,BIND,PORT,TARGET,PID");
    for (const struct forward_record *record = records; record != NULL; record = record->next) {
        grid_add(&grid, STYLE_PLAIN, record->sandbox);
        grid_add(&grid, STYLE_PLAIN, record->address);
        grid_add(&grid, STYLE_PLAIN, arena_printf(arena, "%d", record->port));
        grid_add(&grid, STYLE_PLAIN, arena_printf(arena, "%d", record->target_port));
        grid_add(&grid, STYLE_PLAIN, arena_printf(arena, "%d", record->pid));
    }
    grid_print(&grid, stdout);
    return 0;
}

/* clang-format off */
#define BACKGROUND_FLAG { "background", 'd', NULL, NULL, "Return at once, and leave it running" }
/* clang-format on */

static const struct flag start_flags[] = {
    BACKGROUND_FLAG,
    { 0 },
};

static const struct command start_command = {
    .name = "start",
    .summary = "Forward a local port to the same port in a sandbox",
    .details = "PORT may have an address in front. With 0.0.0.0, other hosts can connect too.\n",
    .examples = TEXTS("forward start 8080 work", "forward start --background 0.0.0.0:3000"),
    .operands = "PORT [SANDBOX]",
    .flags = start_flags,
    .run = run_start,
};

static const struct flag service_flags[] = {
    { "target-port", 0, "PORT", NULL, "The port in the sandbox" },
    { "target-host", 0, "HOST", NULL, "A loopback address in the sandbox; by default, localhost" },
    { "local", 0, "[ADDRESS:]PORT", NULL, "Where to listen; the port 0 takes a free one" },
    BACKGROUND_FLAG,
    { 0 },
};

static const struct command service_command = {
    .name = "service",
    .summary = "Forward a local port to any port in a sandbox",
    .examples = TEXTS("forward service work --target-port 8000 --local 9000"),
    .operands = "[SANDBOX]",
    .flags = service_flags,
    .run = run_service,
};

static const struct command stop_command = {
    .name = "stop",
    .summary = "Stop the forward of a local port",
    .examples = TEXTS("forward stop 8080"),
    .operands = "PORT [SANDBOX]",
    .run = run_stop,
};

static const struct command list_command = {
    .name = "list",
    .summary = "List your forwards on this machine",
    .examples = TEXTS("forward list"),
    .has_output = true,
    .run = run_list,
};

static const struct command *const commands[] = {
    &start_command, &service_command, &stop_command, &list_command, NULL,
};

const struct command forward_command = {
    .name = "forward",
    .aliases = TEXTS("fwd"),
    .summary = "Reach a sandbox's ports from this machine",
    .details = "A forward ends when its sandbox is stopped or deleted, or the gateway goes.\n",
    .examples = TEXTS("forward start --background 8080 work", "forward stop 8080"),
    .children = commands,
};
