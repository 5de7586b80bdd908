/* sandbox provider attach, detach, list and status. */
#include "base/text.h"
#include "cli/commands/provider.h"
#include "cli/profile_file.h"
#include "cli/sandbox.h"

static int
run_list(struct context *context, struct error *error)
{
    ListSandboxProvidersRequest request = LIST_SANDBOX_PROVIDERS_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = sandbox_choose(context, context_operand(context, 0), error);
    if (request.sandbox == NULL || context_connect(context, error) == NULL)
        return -1;

    const char *none =
        arena_printf(&context->arena, "No providers attached to sandbox %s.", request.sandbox);
    if (providers_print(context, OPENSHELL(ListSandboxProviders, list_sandbox_providers_response),
                        &request.base, none, error) < 0)
        return sandbox_advise(request.sandbox, error);
    return 0;
}

static int
run_attach(struct context *context, struct error *error)
{
    AttachSandboxProviderRequest request = ATTACH_SANDBOX_PROVIDER_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    request.provider = context_operand(context, 1);

    const AttachSandboxProviderResponse *reply =
        context_call(context, OPENSHELL(AttachSandboxProvider, attach_sandbox_provider_response),
                     &request, error);
    if (reply == NULL)
        return -1;

    if (reply->attached)
        output_done(stdout, "Attached provider %s to sandbox %s", request.provider,
                    request.sandbox);
    else
        output_line(stdout, STYLE_PLAIN, "Provider %s is already attached to sandbox %s.",
                    request.provider, request.sandbox);
    return 0;
}

static int
run_detach(struct context *context, struct error *error)
{
    DetachSandboxProviderRequest request = DETACH_SANDBOX_PROVIDER_REQUEST__INIT;

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    request.provider = context_operand(context, 1);

    const DetachSandboxProviderResponse *reply =
        context_call(context, OPENSHELL(DetachSandboxProvider, detach_sandbox_provider_response),
                     &request, error);
    if (reply == NULL)
        return -1;

    if (reply->detached)
        output_done(stdout, "Detached provider %s from sandbox %s", request.provider,
                    request.sandbox);
    else
        output_line(stdout, STYLE_PLAIN, "Provider %s was not attached to sandbox %s.",
                    request.provider, request.sandbox);
    return 0;
}

/* Such as credential_expired. NULL for 0, and for a value from a later release. */
static const char *
word_for(struct arena *arena, const ProtobufCEnumDescriptor *type, int value)
{
    const char *word = profile_word(arena, type, value);

    return text_empty(word) ? NULL : word;
}

static int
run_status(struct context *context, struct error *error)
{
    GetSandboxProviderStatusRequest request = GET_SANDBOX_PROVIDER_STATUS_REQUEST__INIT;
    struct arena *arena = &context->arena;

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    request.provider = context_operand(context, 1);
    if (options_has(&context->options, "receipt"))
        request.receipt_id = options_get(&context->options, "receipt");

    const GetSandboxProviderStatusResponse *reply = context_call(
        context, OPENSHELL(GetSandboxProviderStatus, get_sandbox_provider_status_response),
        &request, error);
    if (reply == NULL)
        return -1;

    const ProviderReadinessStatus *status = reply->status;
    const char *state = status == NULL
                            ? NULL
                            : word_for(arena, &provider_readiness_state__descriptor, status->state);
    if (state == NULL || status->receipt == NULL)
        return error_set(error, ERROR_INTERNAL, "the gateway's reply has no status");

    const char *reason = word_for(arena, &provider_readiness_reason__descriptor, status->reason);
    if (context->format != FORMAT_TABLE) {
        json_t *document = json_object();

        document_put_text(document, "state", state);
        document_put_text(document, "reason", reason);
        document_put_text(document, "receipt_id", status->receipt->receipt_id);
        return document_print(document, context->format, stdout, error);
    }

    output_heading("Provider status:");
    output_field("State", STYLE_PLAIN, "%s", state);
    if (reason != NULL)
        output_field("Reason", STYLE_PLAIN, "%s", reason);
    output_field("Receipt", STYLE_PLAIN, "%s", status->receipt->receipt_id);
    return 0;
}

static const struct command list_command = {
    .name = "list",
    .summary = "List a sandbox's providers",
    .examples = TEXTS("sandbox provider list work"),
    .operands = "[SANDBOX]",
    .has_output = true,
    .run = run_list,
};

static const struct command attach_command = {
    .name = "attach",
    .summary = "Let a sandbox use a provider's secrets",
    .details = "Commands that start from now on get its variables, with placeholders for values.\n"
               "The sandbox's policy must allow the provider's endpoints too.\n",
    .examples = TEXTS("sandbox provider attach work github"),
    .operands = "SANDBOX PROVIDER",
    .run = run_attach,
};

static const struct command detach_command = {
    .name = "detach",
    .summary = "Take a provider away, from running commands too",
    .examples = TEXTS("sandbox provider detach work github"),
    .operands = "SANDBOX PROVIDER",
    .run = run_detach,
};

static const struct flag status_flags[] = {
    { "receipt", 0, "ID", NULL, "Ask whether the provider is still as this receipt found it" },
    { 0 },
};

static const struct command status_command = {
    .name = "status",
    .summary = "Show whether a sandbox can use a provider's secrets, and if not, why",
    .examples = TEXTS("sandbox provider status work github"),
    .operands = "SANDBOX PROVIDER",
    .flags = status_flags,
    .has_output = true,
    .run = run_status,
};

static const struct command *const commands[] = {
    &attach_command, &detach_command, &list_command, &status_command, NULL,
};

const struct command sandbox_provider_command = {
    .name = "provider",
    .summary = "Choose the providers that a sandbox may use",
    .examples = TEXTS("sandbox provider attach work github", "sandbox provider list work"),
    .children = commands,
};
