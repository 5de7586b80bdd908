#include "policy/settings.h"

#include <strings.h>

#include "base/text.h"
#include "proto/wire.h"

const struct setting setting_table[] = {
    { "agent_policy_proposals_enabled", true, "false", "take proposals for rules from a sandbox" },
    { SETTING_OCSF, true, NULL, NULL },
    { "proposal_approval_mode", false, "manual", "approve proposals for rules" },
    { SETTING_PROVIDER_RULES, true, NULL, NULL },
    { 0 },
};

const struct setting *
setting_find(const char *key, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings keys = { 0 };

    for (const struct setting *setting = setting_table; setting->key != NULL; setting++) {
        if (text_equal(key, setting->key))
            return setting;
        strings_add(&keys, &arena, setting->key);
    }

    const char *nearest = text_nearest(key, keys.items, keys.count);
    if (text_equal(key, SETTING_POLICY))
        error_invalid(error, "setting_key", "\"policy\" is set with the policy commands");
    else if (nearest != NULL)
        error_invalid(error, "setting_key", "unknown setting \"%.200s\"; did you mean %s?", key,
                      nearest);
    else
        error_invalid(error, "setting_key", "unknown setting \"%.200s\"; the settings are: %s", key,
                      text_join(&arena, keys.items, keys.count, ", "));
    return NULL;
}

int
setting_check(const struct setting *setting, const SettingValue *value, struct error *error)
{
    SettingValue__ValueCase wanted =
        setting->is_boolean ? SETTING_VALUE__VALUE_BOOL_VALUE : SETTING_VALUE__VALUE_STRING_VALUE;

    if (value == NULL || value->value_case != wanted)
        return error_invalid(error, "setting_value", "%s needs a %s", setting->key,
                             setting->is_boolean ? "bool_value" : "string_value");
    if (setting->only != NULL && !text_equal(setting_format(value), setting->only))
        return error_invalid(error, "setting_value", "Nacre does not %s, so %s can only be %s",
                             setting->lacking, setting->key, setting->only);
    return 0;
}

SettingValue *
setting_parse(struct arena *arena, const struct setting *setting, const char *text,
              struct error *error)
{
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };
    SettingValue *value = wire_new(arena, &setting_value__descriptor);

    if (!setting->is_boolean) {
        value->value_case = SETTING_VALUE__VALUE_STRING_VALUE;
        value->string_value = arena_strdup(arena, text);
        return value;
    }

    for (size_t i = 0; i < COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            value->value_case = SETTING_VALUE__VALUE_BOOL_VALUE;
            value->bool_value = i % 2 == 1;
            return value;
        }
    }
    error_set(error, ERROR_INVALID_ARGUMENT, "%s is true or false, not \"%.200s\"", setting->key,
              text);
    return NULL;
}

const char *
setting_format(const SettingValue *value)
{
    if (value != NULL && value->value_case == SETTING_VALUE__VALUE_BOOL_VALUE)
        return value->bool_value ? "true" : "false";
    if (value != NULL && value->value_case == SETTING_VALUE__VALUE_STRING_VALUE)
        return value->string_value;
    return "<unset>";
}
