/* `rule`: deciding on the drafts that a sandbox's denials have made. */
#include "cli/commands/rule.h"

#include <inttypes.h>

#include "cli/policy.h"
#include "cli/sandbox.h"

int
rule_choose(struct context *context, const char **sandbox, const char **id, struct error *error)
{
    *id = options_get(&context->options, "chunk-id");
    if (*id == NULL)
        return context_misuse(context, error, "name the draft with --chunk-id");

    *sandbox = sandbox_choose(context, context_operand(context, 0), error);
    return *sandbox == NULL ? -1 : 0;
}

static int
run_approve(struct context *context, struct error *error)
{
    ApproveDraftChunkRequest request = APPROVE_DRAFT_CHUNK_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    if (options_has(&context->options, "review-token"))
        request.review_token = options_get(&context->options, "review-token");
    if (rule_choose(context, &request.sandbox, &request.chunk_id, error) < 0)
        return -1;

    const ApproveDraftChunkResponse *reply = context_call(
        context, OPENSHELL(ApproveDraftChunk, approve_draft_chunk_response), &request, error);
    if (reply == NULL)
        return -1;

    output_done(stdout, "Chunk approved. Policy version: %" PRIu32 ", hash: %.12s",
                reply->policy_version, reply->policy_hash);
    return 0;
}

static int
run_approve_all(struct context *context, struct error *error)
{
    ApproveAllDraftChunksRequest request = APPROVE_ALL_DRAFT_CHUNKS_REQUEST__INIT;

    request.sandbox = sandbox_choose(context, context_operand(context, 0), error);
    request.include_security_flagged = options_has(&context->options, "include-security-flagged");
    request.workspace_scope = context_scope(context);
    if (request.sandbox == NULL)
        return -1;

    const ApproveAllDraftChunksResponse *reply =
        context_call(context, OPENSHELL(ApproveAllDraftChunks, approve_all_draft_chunks_response),
                     &request, error);
    if (reply == NULL)
        return -1;

    output_done(stdout,
                "%" PRIu32 " chunk(s) approved, %" PRIu32 " skipped. Policy version: %" PRIu32,
                reply->chunks_approved, reply->chunks_skipped, reply->policy_version);
    if (reply->chunks_skipped > 0)
        output_warning("the skipped have security notes, or are new since you looked; see "
                       "`%s rule get %s --status pending`",
                       output_program(), request.sandbox);
    return 0;
}

static int
run_reject(struct context *context, struct error *error)
{
    RejectDraftChunkRequest request = REJECT_DRAFT_CHUNK_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    if (options_has(&context->options, "reason"))
        request.reason = options_get(&context->options, "reason");
    if (rule_choose(context, &request.sandbox, &request.chunk_id, error) < 0 ||
        context_call(context, OPENSHELL(RejectDraftChunk, reject_draft_chunk_response), &request,
                     error) == NULL)
        return -1;

    output_done(stdout, "Chunk rejected.");
    return 0;
}

static NetworkPolicyRule *
read_rule(struct context *context, const char *path, struct error *error)
{
    struct strings warnings = { 0 };
    const SandboxPolicy *policy = policy_read_file(context, path, &warnings, error);

    if (policy == NULL)
        return NULL;
    if (policy->n_network_policies != 1 || policy->filesystem != NULL || policy->landlock != NULL ||
        policy->process != NULL) {
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "%s must hold one network rule and nothing else, as `rule show` prints it", path);
        return NULL;
    }

    policy_print_warnings(warnings);
    return policy->network_policies[0]->value;
}

static int
run_edit(struct context *context, struct error *error)
{
    EditDraftChunkRequest request = EDIT_DRAFT_CHUNK_REQUEST__INIT;
    const char *path = options_get(&context->options, "policy");

    if (path == NULL)
        return context_misuse(context, error, "give the new rule with --policy");

    request.workspace_scope = context_scope(context);
    if (rule_choose(context, &request.sandbox, &request.chunk_id, error) < 0 ||
        (request.proposed_rule = read_rule(context, path, error)) == NULL ||
        context_call(context, OPENSHELL(EditDraftChunk, edit_draft_chunk_response), &request,
                     error) == NULL)
        return -1;

    output_done(stdout, "Chunk edited. It is still pending.");
    return 0;
}

static int
run_undo(struct context *context, struct error *error)
{
    UndoDraftChunkRequest request = UNDO_DRAFT_CHUNK_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    if (rule_choose(context, &request.sandbox, &request.chunk_id, error) < 0)
        return -1;

    const UndoDraftChunkResponse *reply = context_call(
        context, OPENSHELL(UndoDraftChunk, undo_draft_chunk_response), &request, error);
    if (reply == NULL)
        return -1;

    output_done(stdout, "Approval undone. Policy version: %" PRIu32 ", hash: %.12s",
                reply->policy_version, reply->policy_hash);
    return 0;
}

static int
run_clear(struct context *context, struct error *error)
{
    ClearDraftChunksRequest request = CLEAR_DRAFT_CHUNKS_REQUEST__INIT;

    request.sandbox = sandbox_choose(context, context_operand(context, 0), error);
    request.workspace_scope = context_scope(context);
    if (request.sandbox == NULL)
        return -1;

    const ClearDraftChunksResponse *reply = context_call(
        context, OPENSHELL(ClearDraftChunks, clear_draft_chunks_response), &request, error);
    if (reply == NULL)
        return -1;

    output_done(stdout, "%" PRIu32 " pending chunk(s) cleared.", reply->chunks_cleared);
    return 0;
}

static const struct flag approve_flags[] = {
    RULE_ID_FLAG,
    { "review-token", 0, "TOKEN", NULL, "Fail if it was edited since `rule get` gave this" },
    { 0 },
};

static const struct command approve_command = {
    .name = "approve",
    .summary = "Add a draft to the sandbox's policy",
    .examples = TEXTS("rule approve work --chunk-id 3fa9c1d2"),
    .operands = "[SANDBOX]",
    .flags = approve_flags,
    .run = run_approve,
};

static const struct flag approve_all_flags[] = {
    { "include-security-flagged", 0, NULL, NULL, "Also those that have security notes" },
    { 0 },
};

static const struct command approve_all_command = {
    .name = "approve-all",
    .summary = "Approve every pending draft that has no security notes",
    .details = "If `rule get` has shown you one that is still pending, those that you have not\n"
               "seen are skipped.\n",
    .examples = TEXTS("rule approve-all work"),
    .operands = "[SANDBOX]",
    .flags = approve_all_flags,
    .run = run_approve_all,
};

static const struct flag reject_flags[] = {
    RULE_ID_FLAG,
    { "reason", 0, "TEXT", NULL, "Why, for the history" },
    { 0 },
};

static const struct command reject_command = {
    .name = "reject",
    .summary = "Refuse a draft, and take it out of the policy if it is there",
    .examples = TEXTS("rule reject work --chunk-id 3fa9c1d2 --reason=telemetry"),
    .operands = "[SANDBOX]",
    .flags = reject_flags,
    .run = run_reject,
};

static const struct flag edit_flags[] = {
    RULE_ID_FLAG,
    { "policy", 0, "FILE", NULL, "A policy with the one new rule; - is stdin" },
    { 0 },
};

static const struct command edit_command = {
    .name = "edit",
    .summary = "Replace the rule of a pending draft",
    .examples = TEXTS("rule edit work --chunk-id 3fa9c1d2 --policy rule.yaml"),
    .operands = "[SANDBOX]",
    .flags = edit_flags,
    .run = run_edit,
};

static const struct flag undo_flags[] = { RULE_ID_FLAG, { 0 } };

static const struct command undo_command = {
    .name = "undo",
    .summary = "Take an approved draft out of the policy, and leave it pending",
    .examples = TEXTS("rule undo work --chunk-id 3fa9c1d2"),
    .operands = "[SANDBOX]",
    .flags = undo_flags,
    .run = run_undo,
};

static const struct command clear_command = {
    .name = "clear",
    .summary = "Forget the pending drafts",
    .examples = TEXTS("rule clear work"),
    .operands = "[SANDBOX]",
    .run = run_clear,
};

static const struct command *const commands[] = {
    &rule_get_command,     &rule_show_command,
    &edit_command,         &approve_command,
    &approve_all_command,  &reject_command,
    &undo_command,         &clear_command,
    &rule_history_command, NULL,
};

const struct command rule_command = {
    .name = "rule",
    .aliases = TEXTS("rl"),
    .summary = "Review the rules that denied traffic has proposed",
    .details = "Nothing is approved by itself. To decide takes the admin role in the workspace.\n",
    .examples = TEXTS("rule get work", "rule approve work --chunk-id 3fa9c1d2"),
    .children = commands,
};
