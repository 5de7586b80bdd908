#include "gateway/policy/change.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/policy/effective.h"
#include "gateway/provider/binding.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/metadata.h"
#include "policy/policy.h"
#include "policy/settings.h"

static int
check_request(const UpdateConfigRequest *request, struct arena *arena, struct error *error)
{
    const char *unknown = wire_unknown_field(request, arena);
    bool has_setting = !text_empty(request->setting_key);

    if (unknown != NULL)
        return error_invalid(error, unknown, "this gateway does not enforce it; leave it out");
    if ((request->policy != NULL) + has_setting + (request->n_merge_operations > 0) != 1)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "give exactly one of policy, setting_key and merge_operations");
    if (!has_setting && (request->delete_setting || request->setting_value != NULL))
        return error_invalid(error, "setting_key", "is required to set or delete a setting");

    if (request->global && request->n_merge_operations > 0)
        return error_invalid(error, "merge_operations", "the global policy can only be set whole");
    if (request->global && (request->n_annotations > 0 || request->expected_resource_version != 0))
        return error_invalid(error, "global",
                             "annotations and expected_resource_version are a sandbox's");
    return 0;
}

static int
check_sandbox(const struct sandbox *sandbox, const UpdateConfigRequest *request,
              struct error *error)
{
    uint64_t expected = request->expected_resource_version;
    uint64_t version = sandbox->record->metadata->resource_version;

    if (sandbox->record->intent == INTENT__DELETE)
        return error_set(error, ERROR_FAILED_PRECONDITION, "sandbox \"%s\" is being deleted",
                         sandbox->name);
    if (sandbox->record->policy == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" has no policy until it has started", sandbox->name);
    if (expected != 0 && expected != version)
        return error_set(error, ERROR_ABORTED,
                         "sandbox \"%s\" has resource version %" PRIu64 ", not %" PRIu64
                         "; read it and try again",
                         sandbox->name, version, expected);
    return 0;
}

static int
plan_annotations(struct change *change, const UpdateConfigRequest *request, struct arena *arena,
                 struct error *error)
{
    LedgerRecord *next = change->next;
    size_t size = 0;

    if (metadata_check_annotations(MAP_ENTRIES(request, annotations), request->n_annotations,
                                   error) < 0)
        return -1;

    for (size_t i = 0; i < request->n_annotations; i++) {
        const char *key = request->annotations[i]->key;
        const char *old = MAP_GET(next, annotations, key);

        if (text_after(key, "nacre/") != NULL)
            return error_invalid(error, "annotations", "%s can only be given at creation", key);
        if (old == NULL || !text_equal(old, request->annotations[i]->value))
            change->differs = true;
        MAP_PUT(arena, next, annotations, key, request->annotations[i]->value);
    }

    for (size_t i = 0; i < next->n_annotations; i++)
        size += strlen(next->annotations[i]->key) + strlen(next->annotations[i]->value);
    if (size > CHANGE_MAX_ANNOTATIONS_SIZE || next->n_annotations > METADATA_MAX_ENTRIES)
        return error_invalid(error, "annotations", "updates may add %d, of %zu bytes in all",
                             METADATA_MAX_ENTRIES, CHANGE_MAX_ANNOTATIONS_SIZE);
    return 0;
}

static SandboxPolicy *
next_policy(struct change *change, const struct sandbox *sandbox,
            const UpdateConfigRequest *request, struct arena *arena, struct error *error)
{
    const SandboxPolicy *current = change->next->policy;

    if (sandbox != NULL && ledger_policy(NULL) != NULL) {
        error_set(error, ERROR_FAILED_PRECONDITION,
                  "policy is managed globally; an admin can end that with `openshell policy delete "
                  "--global`");
        return NULL;
    }

    SandboxPolicy *policy =
        request->policy != NULL
            ? policy_accept(arena, request->policy, &change->warnings, error)
            : policy_merge(arena, current, request->merge_operations, request->n_merge_operations,
                           &change->warnings, error);
    if (policy == NULL || effective_strip_providers(sandbox, policy, arena, error) < 0)
        return NULL;

    if (binding_check(policy, sandbox == NULL ? NULL : sandbox->workspace,
                      sandbox == NULL ? (struct strings){ 0 } : grant_attached(sandbox), error) < 0)
        return NULL;

    bool replaces = sandbox != NULL && request->policy != NULL;
    return replaces ? policy_replace(arena, current, policy, error) : policy;
}

static int
plan_policy(struct change *change, const struct sandbox *sandbox,
            const UpdateConfigRequest *request, struct arena *arena, struct error *error)
{
    SandboxPolicy *policy = next_policy(change, sandbox, request, arena, error);
    LedgerRecord next = *change->next;

    if (policy == NULL)
        return -1;

    /* New annotations make a revision too, since they say where the policy came from. */
    SandboxPolicyRevision *revision = ledger_add_revision(&next, arena, policy);
    if (!change->differs && change->next->policy != NULL &&
        text_equal(revision->policy_hash, ledger_revision(change->next, 0)->policy_hash))
        return 0;

    for (size_t i = 0; i < request->n_annotations; i++)
        MAP_PUT(arena, revision, provenance, request->annotations[i]->key,
                request->annotations[i]->value);
    next.settings_revision += sandbox == NULL;

    *change->next = next;
    change->differs = change->adds_revision = true;
    return 0;
}

static void
plan_policy_deletion(struct change *change, struct arena *arena)
{
    if (change->next->policy == NULL)
        return;

    LedgerRecord *next = change->next = wire_copy(change->next, arena);
    for (size_t i = 0; i < next->n_revisions; i++)
        next->revisions[i]->status = POLICY_STATUS__POLICY_STATUS_SUPERSEDED;
    next->policy = NULL;
    next->settings_revision++;
    change->differs = change->deletes = true;
}

/* A NULL value deletes it. */
static void
put_setting(LedgerRecord *record, struct arena *arena, const char *key, SettingValue *value)
{
    StoredSetting **settings = arena_alloc(arena, record->n_settings + 1, sizeof(StoredSetting *));
    size_t count = 0;

    for (size_t i = 0; i < record->n_settings; i++) {
        if (!text_equal(record->settings[i]->key, key))
            settings[count++] = record->settings[i];
    }
    if (value != NULL) {
        settings[count] = wire_new(arena, &stored_setting__descriptor);
        settings[count]->key = key;
        settings[count++]->value = value;
    }

    record->settings = settings;
    record->n_settings = count;
    record->settings_revision++;
}

static int
plan_setting(struct change *change, const struct sandbox *sandbox,
             const UpdateConfigRequest *request, struct arena *arena, struct error *error)
{
    const char *key = request->setting_key;
    SettingValue *value = request->delete_setting ? NULL : request->setting_value;
    const struct setting *setting = setting_find(key, error);

    if (setting == NULL || (!request->delete_setting && setting_check(setting, value, error) < 0))
        return -1;
    if (sandbox != NULL && effective_setting_in(ledger_stored(NULL), key) != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "setting \"%s\" is managed globally; an admin can end that with "
                         "`openshell settings delete --global --key %s`",
                         key, key);

    if (!text_equal(setting_format(effective_setting_in(change->next, key)),
                    setting_format(value))) {
        put_setting(change->next, arena, key, value);
        change->differs = true;
        change->deletes = value == NULL;
    }
    return 0;
}

int
change_plan(struct change *change, const struct sandbox *sandbox,
            const UpdateConfigRequest *request, struct arena *arena, struct error *error)
{
    *change = (struct change){ .next = ledger_read(sandbox, arena) };

    if (check_request(request, arena, error) < 0 ||
        (sandbox != NULL && check_sandbox(sandbox, request, error) < 0) ||
        plan_annotations(change, request, arena, error) < 0)
        return -1;

    if (text_empty(request->setting_key))
        return plan_policy(change, sandbox, request, arena, error);
    if (sandbox != NULL || !request->delete_setting ||
        !text_equal(request->setting_key, SETTING_POLICY))
        return plan_setting(change, sandbox, request, arena, error);

    plan_policy_deletion(change, arena);
    return 0;
}
