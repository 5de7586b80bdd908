/* The commands of `rule` that only read. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/commands/rule.h"
#include "cli/policy.h"
#include "cli/sandbox.h"
#include "policy/proposal.h"

#define SHORT_ID 8

static enum style
style_of(const char *status)
{
    if (text_equal(status, "approved"))
        return STYLE_GOOD;
    return text_equal(status, "rejected") ? STYLE_BAD : STYLE_BUSY;
}

static GetDraftPolicyResponse *
get_drafts(struct context *context, const char *sandbox, const char *filter, struct error *error)
{
    GetDraftPolicyRequest request = GET_DRAFT_POLICY_REQUEST__INIT;

    request.sandbox = sandbox;
    request.status_filter = filter == NULL ? "" : filter;
    request.workspace_scope = context_scope(context);

    GetDraftPolicyResponse *reply = context_call(
        context, OPENSHELL(GetDraftPolicy, get_draft_policy_response), &request, error);
    for (size_t i = 0; reply != NULL && i < reply->n_chunks; i++) {
        PolicyChunk *chunk = reply->chunks[i];

        if (chunk->proposed_rule == NULL)
            chunk->proposed_rule = wire_new(&context->arena, &network_policy_rule__descriptor);
        chunk->proposed_rule->name = chunk->rule_name;
    }
    return reply;
}

static void
print_draft(struct arena *arena, const PolicyChunk *chunk)
{
    struct strings grants = proposal_grants(arena, chunk->proposed_rule);

    output_field("Chunk", STYLE_BOLD, "%s", chunk->id);
    output_field("Status", style_of(chunk->status), "%s", chunk->status);
    output_field("Rule", STYLE_PLAIN, "%s", chunk->rule_name);
    output_field("Rationale", STYLE_PLAIN, "%s", chunk->rationale);
    for (size_t i = 0; i < grants.count; i++)
        output_field("Allows", STYLE_PLAIN, "%s", grants.items[i]);

    if (!text_empty(chunk->security_notes))
        output_field("Security", STYLE_BAD, "%s", chunk->security_notes);
    if (!text_empty(chunk->rejection_reason))
        output_field("Reason", STYLE_PLAIN, "%s", chunk->rejection_reason);
    output_field("Hits", STYLE_PLAIN, "%" PRId32 " (first seen %s, last seen %s)", chunk->hit_count,
                 output_time(arena, chunk->first_seen_time),
                 output_time(arena, chunk->last_seen_time));
}

static json_t *
draft_document(struct context *context, const PolicyChunk *chunk, struct error *error)
{
    json_t *policy =
        policy_document(context, policy_of_rule(&context->arena, chunk->proposed_rule), error);

    if (policy == NULL)
        return NULL;

    json_t *object = json_object();
    document_put_text(object, "id", chunk->id);
    document_put_text(object, "status", chunk->status);
    document_put_text(object, "rule_name", chunk->rule_name);
    json_object_set(object, "proposed_rule",
                    json_object_get(json_object_get(policy, "network_policies"), chunk->rule_name));
    document_put_text(object, "rationale", chunk->rationale);
    document_put_text(object, "security_notes", chunk->security_notes);
    document_put_text(object, "rejection_reason", chunk->rejection_reason);
    document_put_text(object, "review_token", chunk->review_token);
    document_put_number(object, "hit_count", chunk->hit_count);
    document_put_number(object, "first_seen_ms", timestamp_to_ms(chunk->first_seen_time));
    document_put_number(object, "last_seen_ms", timestamp_to_ms(chunk->last_seen_time));
    json_decref(policy);
    return object;
}

static int
print_documents(struct context *context, const GetDraftPolicyResponse *reply, struct error *error)
{
    json_t *list = json_array();

    for (size_t i = 0; i < reply->n_chunks; i++) {
        if (json_array_append_new(list, draft_document(context, reply->chunks[i], error)) < 0) {
            json_decref(list);
            return -1;
        }
    }
    return document_print(list, context->format, stdout, error);
}

static int
run_get(struct context *context, struct error *error)
{
    const char *sandbox = sandbox_choose(context, context_operand(context, 0), error);
    const char *status = options_get(&context->options, "status");
    const GetDraftPolicyResponse *reply;

    if (sandbox == NULL || (reply = get_drafts(context, sandbox, status, error)) == NULL)
        return -1;
    if (!text_empty(reply->rolling_summary))
        output_warning("%s", reply->rolling_summary);
    if (context->format != FORMAT_TABLE)
        return print_documents(context, reply, error);

    if (reply->n_chunks == 0)
        output_line(stdout, STYLE_PLAIN, "No network rules for sandbox '%s'", sandbox);
    else
        output_heading("Network Rules:");
    for (size_t i = 0; i < reply->n_chunks; i++) {
        if (i > 0)
            (void)putchar('\n');
        print_draft(&context->arena, reply->chunks[i]);
    }
    return 0;
}

static int
run_show(struct context *context, struct error *error)
{
    struct arena *arena = &context->arena;
    const GetDraftPolicyResponse *reply;
    const char *sandbox, *id;

    if (rule_choose(context, &sandbox, &id, error) < 0 ||
        (reply = get_drafts(context, sandbox, arena_printf(arena, "id=%s", id), error)) == NULL)
        return -1;
    if (reply->n_chunks != 1)
        return error_set(error, ERROR_NOT_FOUND, "the gateway gave no draft \"%.64s\"", id);
    return policy_print(context, policy_of_rule(arena, reply->chunks[0]->proposed_rule), error);
}

static json_t *
history_document(const GetDraftHistoryResponse *reply)
{
    json_t *list = json_array();

    for (size_t i = 0; i < reply->n_entries; i++) {
        const DraftHistoryEntry *entry = reply->entries[i];
        json_t *object = json_object();

        document_put_number(object, "timestamp_ms", timestamp_to_ms(entry->event_time));
        document_put_text(object, "event_type", entry->event_type);
        document_put_text(object, "chunk_id", entry->chunk_id);
        document_put_text(object, "description", entry->description);
        json_array_append_new(list, object);
    }
    return list;
}

static int
run_history(struct context *context, struct error *error)
{
    GetDraftHistoryRequest request = GET_DRAFT_HISTORY_REQUEST__INIT;
    struct arena *arena = &context->arena;

    request.sandbox = sandbox_choose(context, context_operand(context, 0), error);
    request.workspace_scope = context_scope(context);
    if (request.sandbox == NULL)
        return -1;

    const GetDraftHistoryResponse *reply = context_call(
        context, OPENSHELL(GetDraftHistory, get_draft_history_response), &request, error);
    if (reply == NULL)
        return -1;
    if (context->format != FORMAT_TABLE)
        return document_print(history_document(reply), context->format, stdout, error);
    if (reply->n_entries == 0) {
        output_line(stdout, STYLE_PLAIN, "No rule history for sandbox '%s'", request.sandbox);
        return 0;
    }

    struct grid grid = grid_start(arena, "TIME,EVENT,CHUNK,DESCRIPTION");
    for (size_t i = 0; i < reply->n_entries; i++) {
        const DraftHistoryEntry *entry = reply->entries[i];

        grid_add(&grid, STYLE_DIM, output_time(arena, entry->event_time));
        grid_add(&grid, style_of(entry->event_type), entry->event_type);
        grid_add(&grid, STYLE_PLAIN, arena_printf(arena, "%.*s", SHORT_ID, entry->chunk_id));
        grid_add(&grid, STYLE_PLAIN, entry->description);
    }
    grid_print(&grid, stdout);
    return 0;
}

static const struct flag get_flags[] = {
    { "status", 0, "pending|approved|rejected", NULL, "Only those with this status" },
    { 0 },
};

const struct command rule_get_command = {
    .name = "get",
    .aliases = TEXTS("list"),
    .summary = "List the rules that a sandbox's denials have proposed",
    .examples = TEXTS("rule get work", "rule get work --status pending --output json"),
    .operands = "[SANDBOX]",
    .flags = get_flags,
    .has_output = true,
    .run = run_get,
};

static const struct flag show_flags[] = { RULE_ID_FLAG, { 0 } };

const struct command rule_show_command = {
    .name = "show",
    .summary = "Print a draft as a policy file, for `rule edit`",
    .examples = TEXTS("rule show work --chunk-id 3fa9c1d2"),
    .operands = "[SANDBOX]",
    .flags = show_flags,
    .run = run_show,
};

const struct command rule_history_command = {
    .name = "history",
    .summary = "Show what was proposed, and who decided what",
    .examples = TEXTS("rule history work"),
    .operands = "[SANDBOX]",
    .has_output = true,
    .run = run_history,
};
