/* Reading policies, their revisions and settings. */
#include <inttypes.h>

#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/page.h"
#include "gateway/policy/effective.h"
#include "policy/policy.h"
#include "policy/settings.h"

/* Lives in the call's arena. */
struct status_call {
    struct rpc_call *call;
    GetSandboxPolicyStatusResponse *response;
};

static size_t
count_settings(void)
{
    size_t count = 0;

    while (setting_table[count].key != NULL)
        count++;
    return count;
}

static void
describe_settings(GetSandboxConfigResponse *response, const struct sandbox *sandbox,
                  struct arena *arena)
{
    response->n_settings = count_settings();
    response->settings = arena_alloc(arena, response->n_settings, sizeof(void *));

    for (size_t i = 0; i < response->n_settings; i++) {
        EffectiveSetting setting = effective_setting(sandbox, setting_table[i].key);

        response->settings[i] =
            wire_new(arena, &get_sandbox_config_response__settings_entry__descriptor);
        response->settings[i]->key = setting_table[i].key;
        response->settings[i]->value = arena_copy(arena, &setting, sizeof(setting));
    }
}

void
api_get_sandbox_config(struct rpc_call *call, const void *message)
{
    const GetSandboxConfigRequest *request = message;
    GetSandboxConfigResponse response = GET_SANDBOX_CONFIG_RESPONSE__INIT;
    struct arena *arena = rpc_arena(call);
    char hash[POLICY_HASH_SIZE] = "";
    struct error error;

    struct sandbox *sandbox = scope_sandbox(call, request->workspace_scope, request->name, &error);
    if (sandbox == NULL) {
        rpc_fail(call, &error);
        return;
    }

    const LedgerRecord *own = ledger_read(sandbox, arena);
    const LedgerRecord *global = ledger_stored(NULL);

    response.policy = effective_policy(sandbox, arena);
    if (response.policy != NULL) {
        policy_hash(response.policy, hash);
        response.version = ledger_revision(own, 0)->version;
        response.configuration_admitted = true;
    }
    response.policy_hash = hash;

    response.policy_source = POLICY_SOURCE__POLICY_SOURCE_SANDBOX;
    if (global->policy != NULL) {
        response.policy_source = POLICY_SOURCE__POLICY_SOURCE_GLOBAL;
        response.global_policy_version = ledger_revision(global, 0)->version;
    }

    describe_settings(&response, sandbox, arena);
    response.workspace = sandbox->workspace;
    response.settings_revision = own->settings_revision;
    response.config_revision = effective_config_revision(sandbox);
    rpc_reply(call, &response);
}

void
api_get_gateway_config(struct rpc_call *call, UNUSED const void *request)
{
    GetGatewayConfigResponse response = GET_GATEWAY_CONFIG_RESPONSE__INIT;
    const LedgerRecord *global = ledger_stored(NULL);
    SettingValue unset = SETTING_VALUE__INIT;
    struct arena *arena = rpc_arena(call);

    response.settings_revision = global->settings_revision;
    response.n_settings = count_settings();
    response.settings = arena_alloc(arena, response.n_settings, sizeof(void *));

    for (size_t i = 0; i < response.n_settings; i++) {
        SettingValue *value = effective_setting_in(global, setting_table[i].key);

        response.settings[i] =
            wire_new(arena, &get_gateway_config_response__settings_entry__descriptor);
        response.settings[i]->key = setting_table[i].key;
        response.settings[i]->value = value != NULL ? value : &unset;
    }
    rpc_reply(call, &response);
}

static void
fetched(void *context, SandboxPolicy *policy, const struct error *error)
{
    const struct status_call *status = context;

    status->response->revision->policy = policy;
    if (error != NULL)
        rpc_fail(status->call, error);
    else
        rpc_reply(status->call, status->response);
}

static const SandboxPolicyRevision *
find_revision(const struct sandbox *sandbox, uint32_t version, struct arena *arena,
              struct error *error)
{
    const LedgerRecord *record = ledger_read(sandbox, arena);
    const SandboxPolicyRevision *revision = ledger_revision(record, version);

    if (record->n_revisions == 0)
        error_set(error, ERROR_NOT_FOUND, "%s",
                  sandbox == NULL ? "no global policy revision found"
                                  : "the sandbox has no policy until it has started");
    else if (revision == NULL)
        error_set(error, ERROR_NOT_FOUND,
                  "no policy revision %" PRIu32 " found; those kept are %" PRIu32 " to %" PRIu32,
                  version, record->revisions[0]->version, ledger_revision(record, 0)->version);
    return revision;
}

void
api_get_sandbox_policy_status(struct rpc_call *call, const void *message)
{
    const GetSandboxPolicyStatusRequest *request = message;
    struct arena *arena = rpc_arena(call);
    const SandboxPolicyRevision *revision;
    struct sandbox *sandbox;
    struct error error;

    if (scope_sandbox_or_global(call, request->workspace_scope, request->sandbox, request->global,
                                &sandbox, &error) < 0 ||
        (revision = find_revision(sandbox, request->version, arena, &error)) == NULL) {
        rpc_fail(call, &error);
        return;
    }

    struct status_call *status = arena_new(arena, struct status_call);
    status->call = call;
    status->response = wire_new(arena, &get_sandbox_policy_status_response__descriptor);
    status->response->revision = wire_copy(revision, arena);
    status->response->active_version = ledger_active_version(sandbox);
    ledger_fetch(sandbox, revision->version, arena, fetched, status);
}

void
api_list_sandbox_policies(struct rpc_call *call, const void *message)
{
    const ListSandboxPoliciesRequest *request = message;
    ListSandboxPoliciesResponse response = LIST_SANDBOX_POLICIES_RESPONSE__INIT;
    struct sandbox *sandbox;
    struct page page;
    struct error error;

    if (scope_sandbox_or_global(call, request->workspace_scope, request->sandbox, request->global,
                                &sandbox, &error) < 0 ||
        page_open(&page, rpc_arena(call), request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    /* Newest first. */
    const LedgerRecord *record = ledger_read(sandbox, rpc_arena(call));
    for (size_t i = record->n_revisions; i-- > 0;) {
        if (page_wants(&page, UINT64_MAX - record->revisions[i]->version))
            page_add(&page, record->revisions[i]);
    }

    response.revisions = (SandboxPolicyRevision **)page.items;
    response.n_revisions = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}
