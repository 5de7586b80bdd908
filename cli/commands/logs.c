#include "base/clock.h"
#include "base/log.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/sandbox.h"

#define DEFAULT_LINES 200

static json_t *
line_document(const SandboxLogLine *line)
{
    json_t *document = json_object();

    document_put_number(document, "timestamp_ms", timestamp_to_ms(line->event_time));
    document_put_text(document, "source", line->source);
    document_put_text(document, "level", line->level);
    document_put_text(document, "target", line->target);
    document_put_text(document, "message", line->message);
    json_object_set_new(document, "fields", DOCUMENT_MAP(line, fields));
    return document;
}

static void
print_line(const SandboxLogLine *line)
{
    enum log_level level = LOG_LEVEL_INFO;
    char time[CLOCK_TEXT_SIZE];
    struct error ignored;

    (void)log_parse_level(line->level, &level, &ignored);
    clock_format(timestamp_to_ms(line->event_time), time);

    output_text(stdout, STYLE_DIM, "[%s] [%-7s] ", time, line->source);
    output_text(stdout, level <= LOG_LEVEL_WARN ? STYLE_BAD : STYLE_DIM, "[%-5s]", line->level);
    output_text(stdout, STYLE_PLAIN, " [%s] %s", line->target, line->message);
    for (size_t i = 0; i < line->n_fields; i++)
        output_text(stdout, STYLE_DIM, " %s=%s", line->fields[i]->key, line->fields[i]->value);
    (void)putchar('\n');
}

static int
show(struct context *context, const GetSandboxLogsRequest *request, struct error *error)
{
    const GetSandboxLogsResponse *reply =
        context_call(context, OPENSHELL(GetSandboxLogs, get_sandbox_logs_response), request, error);

    if (reply == NULL)
        return -1;

    if (context->format == FORMAT_TABLE) {
        for (size_t i = 0; i < reply->n_logs; i++)
            print_line(reply->logs[i]);
        return 0;
    }

    json_t *documents = json_array();
    for (size_t i = 0; i < reply->n_logs; i++)
        json_array_append_new(documents, line_document(reply->logs[i]));
    return document_print(documents, context->format, stdout, error);
}

static int
print_event(struct context *context, const void *message, UNUSED void *state, struct error *error)
{
    const SandboxStreamEvent *event = message;

    if (event->payload_case == SANDBOX_STREAM_EVENT__PAYLOAD_WARNING)
        output_warning("%s", event->warning->message);
    if (event->payload_case != SANDBOX_STREAM_EVENT__PAYLOAD_LOG)
        return 0;
    if (context->format != FORMAT_TABLE)
        return document_print_streamed(line_document(event->log), context->format, error);

    print_line(event->log);
    return 0;
}

static int
follow(struct context *context, const GetSandboxLogsRequest *wanted, struct error *error)
{
    WatchSandboxRequest request = WATCH_SANDBOX_REQUEST__INIT;

    request.sandbox = wanted->sandbox;
    request.workspace_scope = wanted->workspace_scope;
    request.follow_logs = true;
    request.log_tail_lines = wanted->lines;
    request.since_time = wanted->since_time;
    request.log_sources = wanted->sources;
    request.n_log_sources = wanted->n_sources;
    request.log_min_level = wanted->min_level;
    return context_follow(context, OPENSHELL(WatchSandbox, sandbox_stream_event), &request,
                          print_event, NULL, error);
}

static int
read_filter(struct context *context, GetSandboxLogsRequest *request, struct error *error)
{
    struct strings sources = options_all(&context->options, &context->arena, "source");
    const char *since = options_get(&context->options, "since");
    const char *level = options_get(&context->options, "level");
    uint64_t lines = DEFAULT_LINES;
    uint64_t ago_ms = 0;
    enum log_level least;

    if (context_number(context, "lines", 1, UINT32_MAX, &lines, error) < 0)
        return -1;
    if (since != NULL && number_parse_duration(since, &ago_ms, error) < 0)
        return error_wrap(error, "--since");
    if (!text_empty(level) && log_parse_level(level, &least, error) < 0)
        return error_wrap(error, "--level");

    for (size_t i = 0; i < sources.count; i++) {
        const char *source = sources.items[i];

        if (!text_equal(source, "gateway") && !text_equal(source, "sandbox") &&
            !text_equal(source, "all"))
            return context_misuse(context, error,
                                  "--source \"%s\" is not one of: gateway, sandbox, all", source);
    }

    uint64_t now_ms = (uint64_t)clock_wall_ms();
    if (since != NULL && ago_ms < now_ms)
        request->since_time = timestamp_from_ms(&context->arena, (int64_t)(now_ms - ago_ms));

    request->lines = (uint32_t)lines;
    request->min_level = level == NULL ? "" : level;
    request->sources = sources.items;
    request->n_sources = strings_contain(&sources, "all") ? 0 : sources.count;
    return 0;
}

static int
run_logs(struct context *context, struct error *error)
{
    GetSandboxLogsRequest request = GET_SANDBOX_LOGS_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    if (read_filter(context, &request, error) < 0 ||
        (request.sandbox = sandbox_choose(context, context_operand(context, 0), error)) == NULL ||
        context_connect(context, error) == NULL)
        return -1;

    if ((options_has(&context->options, "tail") ? follow : show)(context, &request, error) < 0)
        return sandbox_advise(request.sandbox, error);
    return 0;
}

static const struct flag logs_flags[] = {
    { "tail", 0, NULL, NULL, "Go on printing lines as they come" },
    { "lines", 'n', "N", NULL, "Start with the last N lines; by default, 200" },
    { "since", 0, "DURATION", NULL, "Only those of the last 30s, 5m or 1h" },
    { "source", 0, "gateway|sandbox|all", NULL, "Only those from there; may be repeated" },
    { "level", 0, "error|warn|info|debug|trace", NULL, "Only those at least this severe" },
    { 0 },
};

const struct command logs_command = {
    .name = "logs",
    .aliases = TEXTS("lg"),
    .summary = "Show a sandbox's log, with each decision on its network traffic",
    .details = "With --tail, --output json prints one object a line.\n",
    .examples = TEXTS("logs work --tail", "logs work --since 5m --level warn"),
    .operands = "[SANDBOX]",
    .flags = logs_flags,
    .has_output = true,
    .run = run_logs,
};
