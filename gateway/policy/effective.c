#include "gateway/policy/effective.h"

#include "base/text.h"
#include "gateway/provider/rules.h"
#include "policy/policy.h"
#include "policy/settings.h"
#include "proto/wire.h"

typedef SandboxPolicy__NetworkPoliciesEntry rule_entry;

SandboxPolicy *
effective_policy(const struct sandbox *sandbox, struct arena *arena)
{
    const SandboxPolicy *own = ledger_policy(sandbox);
    const SandboxPolicy *global = ledger_policy(NULL);
    const SettingValue *provider_rules = effective_setting(sandbox, SETTING_PROVIDER_RULES).value;

    if (own == NULL)
        return NULL;

    SandboxPolicy *policy = arena_copy(arena, own, sizeof(*own));
    if (global != NULL) {
        policy->network_policies = global->network_policies;
        policy->n_network_policies = global->n_network_policies;
    } else if (provider_rules != NULL && provider_rules->bool_value) {
        rules_add_providers(sandbox, policy, arena);
    }
    return policy;
}

SandboxPolicy *
effective_first_policy(struct sandbox *sandbox, const SandboxPolicy *chosen, struct arena *arena,
                       struct error *error)
{
    const SandboxPolicy *global = ledger_policy(NULL);
    SandboxPolicy combined = *chosen;
    struct strings warnings = { 0 };

    if (global != NULL) {
        sandbox_log(sandbox, LOG_LEVEL_INFO, "the global policy overrides this sandbox's own");
        if (global->filesystem != NULL)
            combined.filesystem = global->filesystem;
        if (global->landlock != NULL)
            combined.landlock = global->landlock;
        if (global->process != NULL)
            combined.process = global->process;
    }

    SandboxPolicy *policy = policy_accept(arena, &combined, &warnings, error);
    if (policy == NULL || effective_strip_providers(NULL, policy, arena, error) < 0)
        return NULL;

    for (size_t i = 0; i < warnings.count; i++)
        sandbox_log(sandbox, LOG_LEVEL_WARN, "policy: %s", warnings.items[i]);
    return policy;
}

static bool
has_rule(const SandboxPolicy *policy, const rule_entry *rule, struct arena *arena)
{
    for (size_t i = 0; policy != NULL && i < policy->n_network_policies; i++) {
        if (!text_equal(policy->network_policies[i]->key, rule->key))
            continue;

        struct slice ours = wire_pack(policy->network_policies[i], arena);
        struct slice theirs = wire_pack(rule, arena);
        return ours.size == theirs.size && memcmp(ours.data, theirs.data, ours.size) == 0;
    }
    return false;
}

int
effective_strip_providers(const struct sandbox *sandbox, SandboxPolicy *policy, struct arena *arena,
                          struct error *error)
{
    const SandboxPolicy *in_force = NULL;
    size_t kept = 0;

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        rule_entry *rule = policy->network_policies[i];

        if (text_after(rule->key, POLICY_PROVIDER_PREFIX) == NULL) {
            policy->network_policies[kept++] = rule;
            continue;
        }

        if (in_force == NULL && sandbox != NULL)
            in_force = policy_accept(arena, effective_policy(sandbox, arena), NULL, error);
        if (!has_rule(in_force, rule, arena))
            return error_invalid(error, "network_policies",
                                 "the name \"%.256s\" is kept for a rule that a provider adds; "
                                 "rename this one, or start from `policy get --base`",
                                 rule->key);
    }
    policy->n_network_policies = kept;
    return 0;
}

SettingValue *
effective_setting_in(const LedgerRecord *record, const char *key)
{
    for (size_t i = 0; i < record->n_settings; i++) {
        if (text_equal(record->settings[i]->key, key))
            return record->settings[i]->value;
    }
    return NULL;
}

EffectiveSetting
effective_setting(const struct sandbox *sandbox, const char *key)
{
    EffectiveSetting setting = EFFECTIVE_SETTING__INIT;

    if ((setting.value = effective_setting_in(ledger_stored(NULL), key)) != NULL)
        setting.scope = SETTING_SCOPE__SETTING_SCOPE_GLOBAL;
    else if ((setting.value = effective_setting_in(ledger_stored(sandbox), key)) != NULL)
        setting.scope = SETTING_SCOPE__SETTING_SCOPE_SANDBOX;
    return setting;
}

/* Both only rise, and between them they count every change. */
uint64_t
effective_config_revision(const struct sandbox *sandbox)
{
    return sandbox->record->metadata->resource_version + ledger_stored(NULL)->settings_revision;
}
