#include "cli/policy.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "policy/policy.h"
#include "policy/settings.h"

static int
set_global(struct context *context, UpdateConfigRequest *request, struct error *error)
{
    const SandboxPolicy *policy = request->policy;

    if (policy->filesystem != NULL || policy->landlock != NULL || policy->process != NULL)
        output_warning("filesystem_policy, landlock and process bind only sandboxes that are "
                       "created from now on");

    const UpdateConfigResponse *reply = policy_send(
        context, "", request, "This overrides the policy of every sandbox, and locks it.", error);
    if (reply == NULL)
        return -1;

    output_done(stderr, "Global policy configured (version %" PRIu32 ", hash: %.12s)",
                reply->version, reply->policy_hash);
    return 0;
}

static int
run_set(struct context *context, struct error *error)
{
    UpdateConfigRequest request = UPDATE_CONFIG_REQUEST__INIT;
    const char *path = options_get(&context->options, "policy");
    struct strings warnings = { 0 };

    if (path == NULL)
        return context_misuse(context, error, "name the policy's file with --policy");

    const char *sandbox = policy_choose_sandbox(context, error);
    if (sandbox == NULL ||
        (request.policy = policy_read_file(context, path, &warnings, error)) == NULL)
        return -1;

    policy_print_warnings(warnings);
    if (text_empty(sandbox))
        return set_global(context, &request, error);

    const GetSandboxConfigResponse *before = policy_get_config(context, sandbox, error);
    return before == NULL ? -1 : policy_submit(context, before, sandbox, &request, error);
}

static int
run_delete(struct context *context, struct error *error)
{
    UpdateConfigRequest request = UPDATE_CONFIG_REQUEST__INIT;

    if (!options_has(&context->options, "global"))
        return context_misuse(context, error,
                              "a sandbox always has a policy; only the global one can be deleted, "
                              "with --global");

    request.setting_key = SETTING_POLICY;
    request.delete_setting = true;
    const UpdateConfigResponse *reply =
        policy_send(context, "", &request, "Every sandbox goes back to its own policy.", error);
    if (reply == NULL)
        return -1;

    output_done(stdout, reply->deleted ? "Deleted the global policy" : "No global policy is set");
    return 0;
}

static int
run_check(struct context *context, struct error *error)
{
    const char *path = context_operand(context, 0);
    struct strings warnings = { 0 };
    char hash[POLICY_HASH_SIZE];

    const SandboxPolicy *policy = policy_read_file(context, path, &warnings, error);
    if (policy == NULL)
        return -1;
    policy_hash(policy, hash);

    if (context->format == FORMAT_TABLE) {
        policy_print_warnings(warnings);
        output_done(stdout, "The policy is valid (network rules: %zu, warnings: %zu, hash: %.12s)",
                    policy->n_network_policies, warnings.count, hash);
        return 0;
    }

    json_t *document = json_object();
    json_t *lines = json_array();

    for (size_t i = 0; i < warnings.count; i++)
        json_array_append_new(lines, json_string(text_escaped(&context->arena, warnings.items[i])));
    document_put_text(document, "hash", hash);
    json_object_set_new(document, "warnings", lines);
    json_object_set_new(document, "policy", policy_document(context, policy, error));
    return document_print(document, context->format, stdout, error);
}

static const struct flag set_flags[] = {
    { "policy", 0, "FILE", NULL, "The policy, in YAML; - is stdin" },
    { "global", 0, NULL, NULL, "For every sandbox, in place of its own (admins only)" },
    { "yes", 0, NULL, NULL, "Do not ask before a global change" },
    { "wait", 0, NULL, NULL, "Return once it is in force, as is the default" },
    { "timeout", 0, "SECONDS", NULL, "Give up waiting after this long; by default, 60" },
    { 0 },
};

static const struct command set_command = {
    .name = "set",
    .summary = "Replace a sandbox's network rules",
    .details = "When this returns, the new rules bind open connections too. The sections\n"
               "filesystem_policy, landlock and process may be repeated or left out.\n",
    .examples = TEXTS("policy set work --policy policy.yaml --wait",
                      "policy set --global --policy policy.yaml"),
    .operands = "[SANDBOX]",
    .flags = set_flags,
    .run = run_set,
};

static const struct flag delete_flags[] = {
    { "global", 0, NULL, NULL, "The global policy; required" },
    { "yes", 0, NULL, NULL, "Do not ask first" },
    { 0 },
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete the global policy, so that each sandbox has its own again",
    .examples = TEXTS("policy delete --global"),
    .flags = delete_flags,
    .run = run_delete,
};

static const struct command check_command = {
    .name = "check",
    .summary = "Check a policy's file, and warn of what is loose",
    .details = "This needs no gateway. The file - is stdin.\n",
    .examples = TEXTS("policy check policy.yaml"),
    .operands = "FILE",
    .has_output = true,
    .run = run_check,
};

static int
run_prove(struct context *context, struct error *error)
{
    return context_misuse(context, error,
                          "policy prove is refused: Nacre has no prover\n"
                          "To check a file or one request, use policy check or policy explain");
}

static const struct flag prove_flags[] = {
    { "policy", 0, "FILE", NULL, NULL },     { "credentials", 0, "FILE", NULL, NULL },
    { "registry", 0, "FOLDER", NULL, NULL }, { "accepted-risks", 0, "FILE", NULL, NULL },
    { "compact", 0, NULL, NULL, NULL },      { 0 },
};

/* NVIDIA's CLI 0.0.72 has it. */
static const struct command prove_command = {
    .name = "prove",
    .examples = TEXTS("policy prove"),
    .flags = prove_flags,
    .run = run_prove,
};

extern const struct command policy_update_command;
extern const struct command policy_get_command;
extern const struct command policy_list_command;
extern const struct command policy_explain_command;

static const struct command *const commands[] = {
    /* clang-format off */
    &policy_get_command,
    &set_command,
    &policy_update_command,
    &policy_list_command,
    &check_command,
    &policy_explain_command,
    &delete_command,
    &prove_command,
    NULL,
    /* clang-format on */
};

const struct command policy_command = {
    .name = "policy",
    .aliases = TEXTS("pol"),
    .summary = "Show, change and check what sandboxes may reach",
    .examples = TEXTS("policy get work --full", "policy set work --policy policy.yaml",
                      "policy update work --add-endpoint pypi.org:443 --binary /usr/bin/python3"),
    .children = commands,
};
