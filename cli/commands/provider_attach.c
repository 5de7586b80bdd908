/* sandbox provider attach, detach and list. */
#include "base/text.h"
#include "cli/commands/provider.h"
#include "cli/sandbox.h"

static int
run_list(struct context *context, struct error *error)
{
    ListSandboxProvidersRequest request = LIST_SANDBOX_PROVIDERS_REQUEST__INIT;
    struct providers providers = { 0 };

    request.workspace_scope = context_scope(context);
    request.sandbox = sandbox_choose(context, context_operand(context, 0), error);
    if (request.sandbox == NULL || context_connect(context, error) == NULL)
        return -1;

    do {
        const ListSandboxProvidersResponse *page =
            context_call(context, OPENSHELL(ListSandboxProviders, list_sandbox_providers_response),
                         &request, error);

        if (page == NULL)
            return sandbox_advise(request.sandbox, error);
        providers_add(context, &providers, page->providers, page->n_providers);
        request.page_token = page->next_page_token;
    } while (!text_empty(request.page_token));

    const char *none =
        arena_printf(&context->arena, "No providers attached to sandbox %s.", request.sandbox);
    return providers_print(context, providers, none, error);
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

static const struct command *const commands[] = {
    &attach_command,
    &detach_command,
    &list_command,
    NULL,
};

const struct command sandbox_provider_command = {
    .name = "provider",
    .summary = "Choose the providers that a sandbox may use",
    .examples = TEXTS("sandbox provider attach work github", "sandbox provider list work"),
    .children = commands,
};
