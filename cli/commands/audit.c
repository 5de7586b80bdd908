#include <inttypes.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "nacre/audit.pb-c.h"

#define AUDIT(name, reply) METHOD("nacre.v1.Audit", name, reply)

static bool
has_exited(const AuditedCommand *command)
{
    return command != NULL &&
           command->optional_exit_code_case == AUDITED_COMMAND__OPTIONAL_EXIT_CODE_EXIT_CODE;
}

static void
put_command(json_t *document, const AuditedCommand *command)
{
    document_put_text(document, "workdir", command->workdir);
    document_put_texts(document, "variables", command->variables, command->n_variables);
    document_put_text(document, "script", command->script);
    json_object_set_new(document, "exit_code",
                        has_exited(command) ? json_integer(command->exit_code) : json_null());
    document_put_number(document, "bytes_in", (int64_t)command->bytes_in);
    document_put_number(document, "bytes_out", (int64_t)command->bytes_out);
    json_object_set_new(document, "timed_out", json_boolean(command->timed_out));
    json_object_set_new(document, "truncated", json_boolean(command->truncated));
}

static json_t *
approval_document(const AuditedApproval *approval)
{
    if (approval == NULL)
        return json_null();

    json_t *document = json_object();
    document_put_text(document, "id", approval->id);
    document_put_text(document, "decision", approval->decision);
    document_put_text(document, "decider", approval->decider);
    document_put_text(document, "reason", approval->reason);
    document_put_texts(document, "original_arguments", approval->original_arguments,
                       approval->n_original_arguments);
    return document;
}

static json_t *
record_document(const AuditRecord *record)
{
    json_t *document = json_object();
    char time[CLOCK_TEXT_SIZE];

    clock_format(timestamp_to_ms(record->time), time);
    document_put_number(document, "sequence", (int64_t)record->sequence);
    document_put_text(document, "time", time);
    document_put_number(document, "duration_ms", (int64_t)record->duration_ms);
    document_put_text(document, "caller", record->caller);
    document_put_text(document, "action", record->action);
    document_put_text(document, "status", record->status);
    document_put_text(document, "workspace", record->workspace);
    document_put_text(document, "sandbox", record->sandbox);
    document_put_text(document, "sandbox_id", record->sandbox_id);
    document_put_texts(document, "arguments", record->arguments, record->n_arguments);
    json_object_set_new(document, "arguments_truncated", json_boolean(record->arguments_truncated));

    if (record->command != NULL) {
        put_command(document, record->command);
        json_object_set_new(document, "approval", approval_document(record->approval));
    }
    document_put_text(document, "previous_hash", record->previous_hash);
    document_put_text(document, "hash", record->hash);
    return document;
}

static void
print_row(const AuditRecord *record, struct arena *arena)
{
    const AuditedCommand *command = record->command;
    bool failed = has_exited(command) ? command->exit_code != 0 : !text_equal(record->status, "OK");
    const char *outcome =
        has_exited(command) ? arena_printf(arena, "exit %d", command->exit_code) : record->status;

    output_text(stdout, STYLE_DIM, "%s  ", output_time(arena, record->time));
    output_text(stdout, STYLE_PLAIN, "%-12s  %-16s  %-16s  ",
                text_empty(record->caller) ? "-" : record->caller,
                text_empty(record->sandbox) ? "-" : record->sandbox, record->action);
    output_text(stdout, failed ? STYLE_BAD : STYLE_GOOD, "%-8s", outcome);
    output_line(stdout, STYLE_PLAIN, "  %s",
                text_join(arena, record->arguments, record->n_arguments, " "));
}

static int
print_records(struct context *context, const void *message, void *state, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const ReadAuditResponse *reply = message;
    bool *has_warned = state;
    bool as_table = context->format == FORMAT_TABLE && options_has(&context->options, "output");

    for (size_t i = 0; i < reply->n_records; i++) {
        if (as_table)
            print_row(reply->records[i], &arena);
        else if (document_print_streamed(record_document(reply->records[i]), context->format,
                                         error) < 0)
            return -1;
    }

    if (reply->damaged > 0 && !*has_warned) {
        output_warning("records are missing or edited: run `%s audit verify`", output_program());
        *has_warned = true;
    }
    return 0;
}

static int
read_filter(struct context *context, ReadAuditRequest *request, struct error *error)
{
    const char *sandbox = options_get(&context->options, "sandbox");
    const char *since = options_get(&context->options, "since");
    uint64_t now_ms = (uint64_t)clock_wall_ms(), ago_ms = now_ms;

    if (since != NULL && number_parse_duration(since, &ago_ms, error) < 0)
        return error_wrap(error, "--since");

    if (ago_ms < now_ms)
        request->since_time = timestamp_from_ms(&context->arena, (int64_t)(now_ms - ago_ms));
    request->sandbox = sandbox == NULL ? "" : sandbox;
    request->follow = options_has(&context->options, "follow");
    return 0;
}

static int
run_audit(struct context *context, struct error *error)
{
    ReadAuditRequest request = READ_AUDIT_REQUEST__INIT;
    bool has_warned = false;

    if (read_filter(context, &request, error) < 0)
        return -1;
    return context_follow(context, AUDIT(ReadAudit, read_audit_response), &request, print_records,
                          &has_warned, error);
}

static json_t *
verdict_document(const VerifyAuditResponse *reply)
{
    json_t *document = json_object();

    json_object_set_new(document, "ok", json_boolean(reply->n_problems == 0));
    document_put_texts(document, "problems", reply->problems, reply->n_problems);
    document_put_number(document, "records", (int64_t)reply->records);
    document_put_number(document, "last_sequence", (int64_t)reply->last_sequence);
    document_put_text(document, "last_hash", reply->last_hash);
    return document;
}

static void
print_verdict(const VerifyAuditResponse *reply)
{
    for (size_t i = 0; i < reply->n_problems; i++)
        output_line(stdout, STYLE_BAD, "%s", reply->problems[i]);
    if (reply->n_problems > 0)
        return;

    output_done(stdout, "The audit log is whole");
    output_field("Records", STYLE_PLAIN, "%" PRIu64, reply->records);
    if (reply->records > 0)
        output_field("Last hash", STYLE_PLAIN, "%s", reply->last_hash);
}

static int
run_verify(struct context *context, struct error *error)
{
    VerifyAuditRequest request = VERIFY_AUDIT_REQUEST__INIT;
    const char *anchor = options_get(&context->options, "anchor");

    request.anchor = anchor == NULL ? "" : anchor;
    cleanup_call struct call *call = context_start(
        context, AUDIT(VerifyAudit, verify_audit_response), &request, CONTEXT_SLOW_MS, error);
    const VerifyAuditResponse *reply =
        call == NULL ? NULL : context_finish(context, call, "Verifying the audit log", error);

    if (reply == NULL)
        return -1;
    if (context->format == FORMAT_TABLE)
        print_verdict(reply);
    else if (document_print(verdict_document(reply), context->format, stdout, error) < 0)
        return -1;
    return reply->n_problems == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct flag verify_flags[] = {
    { "anchor", 0, "HASH", NULL, "A hash that you noted earlier, which some record must have" },
    { 0 },
};

static const struct command verify_command = {
    .name = "verify",
    .summary = "Check that no record has been edited or removed",
    .details = "The exit status is 1 if one has.\n",
    .examples = TEXTS("audit verify", "audit verify --output json"),
    .flags = verify_flags,
    .has_output = true,
    .run = run_verify,
};

static const struct flag audit_flags[] = {
    { "sandbox", 0, "SANDBOX", NULL, "Only those about this name or id, in any workspace" },
    { "since", 0, "DURATION", NULL, "Only those of the last 30s, 5m or 1h" },
    { "follow", 'f', NULL, NULL, "Go on printing records as they come" },
    { 0 },
};

static const struct command *const commands[] = { &verify_command, NULL };

const struct command audit_command = {
    .name = "audit",
    .summary = "Show the log of every change and every command",
    .details = "It prints one JSON object a line, or with --output table a summary of each.\n",
    .examples =
        TEXTS("audit --sandbox work --since 1h", "audit --follow --output table", "audit verify"),
    .children = commands,
    .flags = audit_flags,
    .has_output = true,
    .run = run_audit,
};
