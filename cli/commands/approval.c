#include "cli/approval.h"

#include "cli/command.h"
#include "cli/listing.h"

static const char *
optional_flag(const struct context *context, const char *name)
{
    const char *value = options_get(&context->options, name);

    return value == NULL ? "" : value;
}

static int
run_list(struct context *context, struct error *error)
{
    const struct listing listing = {
        .method = APPROVALS(ListApprovals, list_approvals_response),
        .none = "No command is waiting for approval.",
        .print = approval_print,
        .document = approval_document,
    };
    ListApprovalsRequest request = LIST_APPROVALS_REQUEST__INIT;

    request.sandbox = optional_flag(context, "sandbox");
    return listing_print(context, &listing, &request.base, error);
}

static int
print_watched(struct context *context, const void *approval, UNUSED void *state,
              struct error *error)
{
    if (context->format != FORMAT_TABLE)
        return document_print_streamed(approval_document(context, approval), context->format,
                                       error);

    approval_print(approval);
    return 0;
}

static int
run_watch(struct context *context, struct error *error)
{
    WatchApprovalsRequest request = WATCH_APPROVALS_REQUEST__INIT;

    request.sandbox = optional_flag(context, "sandbox");
    return context_follow(context, APPROVALS(WatchApprovals, approval), &request, print_watched,
                          NULL, error);
}

static int
decide(struct context *context, ApprovalState decision, const char *verb, struct error *error)
{
    DecideApprovalRequest request = DECIDE_APPROVAL_REQUEST__INIT;

    request.id = context_operand(context, 0);
    request.decision = decision;
    request.reason = optional_flag(context, "reason");
    request.command = context->options.trailing.items;
    request.n_command = context->options.trailing.count;
    if (context_call(context, APPROVALS(DecideApproval, decide_approval_response), &request,
                     error) == NULL)
        return -1;

    output_done(stdout, "%s request %s", verb, request.id);
    return 0;
}

static int
run_approve(struct context *context, struct error *error)
{
    return decide(context, APPROVAL_STATE__APPROVAL_STATE_APPROVED, "Approved", error);
}

static int
run_edit(struct context *context, struct error *error)
{
    if (context->options.trailing.count == 0)
        return context_misuse(context, error, "give the command to run instead, after --");
    return decide(context, APPROVAL_STATE__APPROVAL_STATE_EDITED, "Edited and approved", error);
}

static int
run_reject(struct context *context, struct error *error)
{
    return decide(context, APPROVAL_STATE__APPROVAL_STATE_REJECTED, "Rejected", error);
}

static const struct flag filter_flags[] = {
    { "sandbox", 0, "SANDBOX", NULL, "Only those of the sandboxes with this name or id" },
    { 0 },
};

static const struct command list_command = {
    .name = "list",
    .summary = "Show the commands that wait, in every workspace",
    .examples = TEXTS("approval list", "approval list --sandbox work --output json"),
    .flags = filter_flags,
    .has_output = true,
    .run = run_list,
};

static const struct command watch_command = {
    .name = "watch",
    .summary = "Show the commands that wait, and then each new one",
    .examples = TEXTS("approval watch", "approval watch --output json"),
    .flags = filter_flags,
    .has_output = true,
    .run = run_watch,
};

static const struct command approve_command = {
    .name = "approve",
    .summary = "Let a command run, once",
    .examples = TEXTS("approval approve 3fa9c1d2e4b7"),
    .operands = "ID",
    .run = run_approve,
};

static const struct command edit_command = {
    .name = "edit",
    .summary = "Run another command in its place",
    .details = "The new command gets the same working folder, variables and input.\n",
    .examples = TEXTS("approval edit 3fa9c1d2e4b7 -- rm -r build/tmp"),
    .operands = "ID",
    .trailing = TRAILING_OPTIONAL,
    .run = run_edit,
};

static const struct flag reject_flags[] = {
    { "reason", 0, "TEXT", NULL, "What the caller reads on stderr" },
    { 0 },
};

static const struct command reject_command = {
    .name = "reject",
    .summary = "Refuse a command, which then exits with 126",
    .examples = TEXTS("approval reject 3fa9c1d2e4b7 --reason=unsafe"),
    .operands = "ID",
    .flags = reject_flags,
    .run = run_reject,
};

static const struct command *const commands[] = {
    &list_command, &watch_command, &approve_command, &edit_command, &reject_command, NULL,
};

const struct command approval_command = {
    .name = "approval",
    .summary = "Decide on commands that wait for approval",
    .details = "These take the admin role. `sandbox create --require-approval` holds commands.\n",
    .examples = TEXTS("approval list", "approval approve 3fa9c1d2e4b7"),
    .children = commands,
};
