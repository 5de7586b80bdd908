/* `policy get` and `policy list`, with the labels and the JSON keys of NVIDIA's CLI. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/policy.h"
#include "cli/sandbox.h"

#define DEFAULT_LIMIT 20

static const struct status {
    const char *label;
    const char *word;
    enum style style;
} statuses[] = {
    [POLICY_STATUS__POLICY_STATUS_UNSPECIFIED] = { "Unspecified", "unspecified", STYLE_PLAIN },
    [POLICY_STATUS__POLICY_STATUS_PENDING] = { "Pending", "pending", STYLE_BUSY },
    [POLICY_STATUS__POLICY_STATUS_LOADED] = { "Loaded", "loaded", STYLE_GOOD },
    [POLICY_STATUS__POLICY_STATUS_FAILED] = { "Failed", "failed", STYLE_BAD },
    [POLICY_STATUS__POLICY_STATUS_SUPERSEDED] = { "Superseded", "superseded", STYLE_DIM },
};

static const struct status *
status_of(const SandboxPolicyRevision *revision)
{
    return &statuses[(size_t)revision->status < COUNT(statuses) ? revision->status : 0];
}

static json_t *
start_document(const char *sandbox, uint32_t version, const char *hash, const char *status)
{
    json_t *document = json_object();

    document_put_text(document, "scope", text_empty(sandbox) ? "global" : "sandbox");
    if (!text_empty(sandbox))
        document_put_text(document, "sandbox", sandbox);
    document_put_number(document, "version", version);
    document_put_text(document, "hash", hash);
    document_put_text(document, "status", status);
    return document;
}

static json_t *
revision_document(const char *sandbox, const SandboxPolicyRevision *revision)
{
    json_t *document = start_document(sandbox, revision->version, revision->policy_hash,
                                      status_of(revision)->word);

    document_put_number(document, "created_at_ms", timestamp_to_ms(revision->created_time));
    if (revision->loaded_time != NULL)
        document_put_number(document, "loaded_at_ms", timestamp_to_ms(revision->loaded_time));
    if (!text_empty(revision->load_error))
        document_put_text(document, "load_error", revision->load_error);
    if (revision->n_provenance > 0)
        json_object_set_new(document, "provenance", DOCUMENT_MAP(revision, provenance));
    return document;
}

/* Ends the output, with the policy if that was asked for. Takes the document, if there is one. */
static int
finish(struct context *context, json_t *document, SandboxPolicy *policy, struct error *error)
{
    bool base = options_has(&context->options, "base");
    bool wanted = policy != NULL && (base || options_has(&context->options, "full"));

    if (wanted && base)
        policy_keep_base(policy);
    if (document == NULL && wanted)
        (void)puts("---");
    if (document == NULL)
        return wanted ? policy_print(context, policy, error) : 0;

    if (wanted &&
        json_object_set_new(document, "policy", policy_document(context, policy, error)) < 0) {
        json_decref(document);
        return -1;
    }
    return document_print(document, context->format, stdout, error);
}

static int
show_effective(struct context *context, const char *sandbox, struct error *error)
{
    const GetSandboxConfigResponse *config = policy_get_config(context, sandbox, error);

    if (config == NULL)
        return -1;
    if (config->policy == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" has no policy until it has started", sandbox);

    bool global = config->policy_source == POLICY_SOURCE__POLICY_SOURCE_GLOBAL;
    uint32_t version = global ? config->global_policy_version : config->version;
    const char *source = global ? "global" : "sandbox";

    if (context->format == FORMAT_TABLE) {
        output_line(stdout, STYLE_PLAIN, "Version:      %" PRIu32, version);
        output_line(stdout, STYLE_PLAIN, "Hash:         %s", config->policy_hash);
        output_line(stdout, STYLE_PLAIN, "Status:       Effective");
        output_line(stdout, STYLE_PLAIN, "Source:       %s", source);
        output_line(stdout, STYLE_PLAIN, "Config rev:   %" PRIu64, config->config_revision);
        return finish(context, NULL, config->policy, error);
    }

    json_t *document = start_document(sandbox, version, config->policy_hash, "effective");
    document_put_number(document, "active_version", version);
    document_put_number(document, "config_revision", (int64_t)config->config_revision);
    document_put_text(document, "policy_source", source);
    if (global)
        document_put_number(document, "global_policy_version", version);
    return finish(context, document, config->policy, error);
}

static int
show_revision(struct context *context, const char *sandbox, uint32_t version, struct error *error)
{
    GetSandboxPolicyStatusRequest request = GET_SANDBOX_POLICY_STATUS_REQUEST__INIT;
    struct arena *arena = &context->arena;

    request.sandbox = sandbox;
    request.global = text_empty(sandbox);
    request.version = version;
    request.workspace_scope = context_scope(context);

    const GetSandboxPolicyStatusResponse *reply =
        context_call(context, OPENSHELL(GetSandboxPolicyStatus, get_sandbox_policy_status_response),
                     &request, error);
    if (reply == NULL)
        return -1;

    const SandboxPolicyRevision *revision = reply->revision;
    if (revision == NULL)
        return error_set(error, ERROR_NOT_FOUND, "no policy history found");

    if (context->format != FORMAT_TABLE) {
        json_t *document = revision_document(sandbox, revision);

        document_put_number(document, "active_version", reply->active_version);
        return finish(context, document, revision->policy, error);
    }

    if (request.global)
        output_line(stdout, STYLE_PLAIN, "Scope:        global");
    output_line(stdout, STYLE_PLAIN, "Version:      %" PRIu32, revision->version);
    output_line(stdout, STYLE_PLAIN, "Hash:         %s", revision->policy_hash);
    output_line(stdout, STYLE_PLAIN, "Status:       %s", status_of(revision)->label);
    output_line(stdout, STYLE_PLAIN, "Active:       %" PRIu32, reply->active_version);
    output_line(stdout, STYLE_PLAIN, "Created:      %s",
                output_time(arena, revision->created_time));
    output_line(stdout, STYLE_PLAIN, "Loaded:       %s", output_time(arena, revision->loaded_time));
    if (!text_empty(revision->load_error))
        output_line(stdout, STYLE_BAD, "Error:        %s", revision->load_error);
    return finish(context, NULL, revision->policy, error);
}

static int
run_get(struct context *context, struct error *error)
{
    const char *sandbox;
    uint64_t version = 0;

    if (context_number(context, "rev", 0, UINT32_MAX, &version, error) < 0 ||
        (sandbox = policy_choose_sandbox(context, error)) == NULL)
        return -1;

    if (version == 0 && !text_empty(sandbox))
        return show_effective(context, sandbox, error);
    return show_revision(context, sandbox, (uint32_t)version, error);
}

static void
print_list(struct arena *arena, const ListSandboxPoliciesResponse *list)
{
    struct grid grid = grid_start(arena, "VERSION,HASH,STATUS,CREATED,ERROR");

    for (size_t i = 0; i < list->n_revisions; i++) {
        const SandboxPolicyRevision *revision = list->revisions[i];

        grid_add(&grid, STYLE_PLAIN, arena_printf(arena, "%" PRIu32, revision->version));
        grid_add(&grid, STYLE_PLAIN, arena_printf(arena, "%.12s", revision->policy_hash));
        grid_add(&grid, status_of(revision)->style, status_of(revision)->label);
        grid_add(&grid, STYLE_PLAIN, output_time(arena, revision->created_time));
        grid_add(&grid, STYLE_PLAIN, revision->load_error);
    }

    if (list->n_revisions > 0)
        grid_print(&grid, stdout);
    else
        (void)puts("No policy history found.");
}

static int
run_list(struct context *context, struct error *error)
{
    ListSandboxPoliciesRequest request = LIST_SANDBOX_POLICIES_REQUEST__INIT;
    uint64_t limit = DEFAULT_LIMIT;

    if (context_number(context, "limit", 1, INT32_MAX, &limit, error) < 0 ||
        (request.sandbox = policy_choose_sandbox(context, error)) == NULL)
        return -1;

    /* One page holds all the revisions that are kept. */
    request.page_size = (int32_t)limit;
    request.global = text_empty(request.sandbox);
    request.workspace_scope = context_scope(context);

    const ListSandboxPoliciesResponse *list = context_call(
        context, OPENSHELL(ListSandboxPolicies, list_sandbox_policies_response), &request, error);
    if (list == NULL)
        return -1;

    if (context->format == FORMAT_TABLE) {
        print_list(&context->arena, list);
        return 0;
    }

    json_t *documents = json_array();
    for (size_t i = 0; i < list->n_revisions; i++)
        json_array_append_new(documents, revision_document(request.sandbox, list->revisions[i]));
    return document_print(documents, context->format, stdout, error);
}

static const struct flag get_flags[] = {
    { "full", 0, NULL, NULL, "Print the policy too, with the rules that providers add" },
    { "base", 0, NULL, NULL, "Print the policy too, without those rules" },
    { "rev", 0, "N", NULL, "A stored revision, in place of what is in force" },
    { "global", 0, NULL, NULL, "The global policy (admins only)" },
    { 0 },
};

const struct command policy_get_command = {
    .name = "get",
    .summary = "Show the policy that is in force, or an earlier one",
    .details = "What --full and --base print can be edited and given to `policy set`.\n",
    .examples = TEXTS("policy get work --full", "policy get work --rev 1 --full --output json"),
    .operands = "[SANDBOX]",
    .flags = get_flags,
    .conflicts = TEXTS("full base"),
    .has_output = true,
    .run = run_get,
};

static const struct flag list_flags[] = {
    { "limit", 0, "N", NULL, "At most this many; by default, 20" },
    { "global", 0, NULL, NULL, "Those of the global policy (admins only)" },
    { 0 },
};

const struct command policy_list_command = {
    .name = "list",
    .summary = "List a policy's revisions, newest first",
    .examples = TEXTS("policy list work", "policy list --global"),
    .operands = "[SANDBOX]",
    .flags = list_flags,
    .has_output = true,
    .run = run_list,
};
