#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/policy.h"
#include "policy/policy.h"
#include "policy/shorthand.h"

/* In the order in which they apply, which is that of OpenShell's CLI. */
static const struct edit {
    const char *flag;
    shorthand_parser *parse;
} edits[] = {
    { "add-endpoint", shorthand_add_endpoint }, { "remove-endpoint", shorthand_remove_endpoint },
    { "remove-rule", shorthand_remove_rule },   { "add-allow", shorthand_add_allow },
    { "add-deny", shorthand_add_deny },
};

static void
complete_rule(struct context *context, AddNetworkRule *add)
{
    struct arena *arena = &context->arena;
    struct strings paths = options_all(&context->options, arena, "binary");

    if (options_has(&context->options, "rule-name"))
        add->rule_name = options_get(&context->options, "rule-name");

    add->rule->n_binaries = paths.count;
    add->rule->binaries = arena_alloc(arena, paths.count, sizeof(NetworkBinary *));
    for (size_t i = 0; i < paths.count; i++) {
        add->rule->binaries[i] = wire_new(arena, &network_binary__descriptor);
        add->rule->binaries[i]->path = paths.items[i];
    }
}

static int
read_operations(struct context *context, UpdateConfigRequest *request, struct error *error)
{
    const struct options *options = &context->options;
    struct arena *arena = &context->arena;
    size_t endpoints = options_all(options, arena, "add-endpoint").count;

    if (options_has(options, "binary") && endpoints == 0)
        return context_misuse(context, error, "--binary goes with --add-endpoint");
    if (options_has(options, "rule-name") && endpoints != 1)
        return context_misuse(context, error, "--rule-name goes with exactly one --add-endpoint");

    request->merge_operations =
        arena_alloc(arena, options->names.count, sizeof(PolicyMergeOperation *));
    for (const struct edit *edit = edits; edit < edits + COUNT(edits); edit++) {
        struct strings texts = options_all(options, arena, edit->flag);

        for (size_t i = 0; i < texts.count; i++) {
            PolicyMergeOperation *operation = edit->parse(arena, texts.items[i], error);

            if (operation == NULL)
                return error_wrap(error, "--%s %.300s", edit->flag, texts.items[i]);
            if (operation->operation_case == POLICY_MERGE_OPERATION__OPERATION_ADD_RULE)
                complete_rule(context, operation->add_rule);
            request->merge_operations[request->n_merge_operations++] = operation;
        }
    }

    if (request->n_merge_operations == 0)
        return context_misuse(context, error, "say what to change, such as with --add-endpoint");
    return 0;
}

/* The gateway merges for itself. This merge is for the warnings, and for --dry-run. */
static SandboxPolicy *
preview(struct context *context, const GetSandboxConfigResponse *config,
        const UpdateConfigRequest *request, struct error *error)
{
    struct strings warnings = { 0 };

    if (config->policy == NULL || config->policy_source == POLICY_SOURCE__POLICY_SOURCE_GLOBAL) {
        error_set(error, ERROR_FAILED_PRECONDITION,
                  config->policy == NULL
                      ? "the sandbox has no policy until it has started"
                      : "policy is managed globally; an admin must first delete the global policy");
        return NULL;
    }

    SandboxPolicy *current = policy_accept(&context->arena, config->policy, NULL, error);
    if (current == NULL)
        return NULL;
    policy_keep_base(current);

    SandboxPolicy *merged = policy_merge(&context->arena, current, request->merge_operations,
                                         request->n_merge_operations, &warnings, error);
    if (merged != NULL)
        policy_print_warnings(warnings);
    return merged;
}

static int
run_update(struct context *context, struct error *error)
{
    UpdateConfigRequest request = UPDATE_CONFIG_REQUEST__INIT;
    const GetSandboxConfigResponse *config;
    const SandboxPolicy *merged;
    const char *sandbox;

    if (read_operations(context, &request, error) < 0 ||
        (sandbox = policy_choose_sandbox(context, error)) == NULL ||
        (config = policy_get_config(context, sandbox, error)) == NULL ||
        (merged = preview(context, config, &request, error)) == NULL)
        return -1;

    if (options_has(&context->options, "dry-run"))
        return policy_print(context, merged, error);
    return policy_submit(context, config, sandbox, &request, error);
}

static const struct flag update_flags[] = {
    { "add-endpoint", 0, "ENDPOINT", NULL, "Allow an endpoint, or add to one" },
    { "binary", 0, "PATH", NULL, "A program that may use the added endpoints" },
    { "rule-name", 0, "NAME", NULL, "The rule for the one added endpoint" },
    { "remove-endpoint", 0, "HOST:PORT", NULL, "Take an endpoint out of every rule" },
    { "remove-rule", 0, "NAME", NULL, "Take out a whole rule" },
    { "add-allow", 0, "REQUEST", NULL, "Allow requests to a rest endpoint" },
    { "add-deny", 0, "REQUEST", NULL, "Deny requests to a rest endpoint" },
    { "dry-run", 0, NULL, NULL, "Print the policy that would result, and change nothing" },
    { "wait", 0, NULL, NULL, "Return once it is in force, as is the default" },
    { "timeout", 0, "SECONDS", NULL, "Give up waiting after this long; by default, 60" },
    { 0 },
};

const struct command policy_update_command = {
    .name = "update",
    .summary = "Add to a sandbox's network rules, or take from them",
    .details = "Flags may be repeated. All of the changes apply, or none.\n"
               "ENDPOINT is HOST:PORT[:ACCESS[:PROTOCOL[:ENFORCEMENT[:OPTION,...]]]].\n"
               "OPTION is allowed-ip=RANGE, websocket-credential-rewrite,\n"
               "request-body-credential-rewrite or allow-uninspected-credentials.\n"
               "REQUEST is HOST:PORT:METHOD:PATH.\n",
    .examples = TEXTS("policy update work --binary /usr/bin/curl --add-endpoint "
                      "api.github.com:443:read-only:rest:enforce",
                      "policy update work --add-allow 'api.github.com:443:POST:/repos/*/*/issues'",
                      "policy update work --remove-endpoint api.github.com:443"),
    .operands = "[SANDBOX]",
    .flags = update_flags,
    .conflicts = TEXTS("dry-run wait"),
    .run = run_update,
};
