#include "base/number.h"
#include "cli/command.h"
#include "cli/sandbox.h"
#include "nacre/leases.pb-c.h"

static int
run_renew(struct context *context, struct error *error)
{
    RenewSandboxRequest request = RENEW_SANDBOX_REQUEST__INIT;
    const char *lease = options_get(&context->options, "lease");
    uint64_t lease_ms = 0;

    if (lease != NULL && number_parse_period(lease, &lease_ms, error) < 0)
        return context_misuse(context, error, "--lease: %s", error->message);
    if (lease != NULL)
        request.lease = duration_from_ms(&context->arena, (int64_t)lease_ms);

    request.workspace_scope = context_scope(context);
    request.sandbox = sandbox_choose(context, context_operand(context, 0), error);
    if (request.sandbox == NULL)
        return -1;

    const RenewSandboxResponse *reply = context_call(
        context, METHOD("nacre.v1.Leases", RenewSandbox, renew_sandbox_response), &request, error);
    if (reply == NULL)
        return error->code == ERROR_NOT_FOUND ? sandbox_advise(request.sandbox, error) : -1;

    output_done(stdout, "Sandbox %s lasts until %s UTC", request.sandbox,
                output_time(&context->arena, reply->expiration_time));
    return 0;
}

static const struct flag renew_flags[] = {
    { "lease", 0, "DURATION", NULL, "How long from now; by default, as long as the last time" },
    { 0 },
};

const struct command sandbox_renew_command = {
    .name = "renew",
    .summary = "Put off the end of a sandbox's lease",
    .examples = TEXTS("sandbox renew work", "sandbox renew work --lease 2h"),
    .operands = "[SANDBOX]",
    .flags = renew_flags,
    .run = run_renew,
};
