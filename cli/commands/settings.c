/* `settings`, with the labels and the JSON keys of NVIDIA's CLI. */
#include "policy/settings.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/policy.h"

static const char *
scope_name(SettingScope scope)
{
    if (scope == SETTING_SCOPE__SETTING_SCOPE_GLOBAL)
        return "global";
    return scope == SETTING_SCOPE__SETTING_SCOPE_SANDBOX ? "sandbox" : "unset";
}

static int
show_global(struct context *context, struct error *error)
{
    GetGatewayConfigRequest request = GET_GATEWAY_CONFIG_REQUEST__INIT;
    const GetGatewayConfigResponse *config = context_call(
        context, OPENSHELL(GetGatewayConfig, get_gateway_config_response), &request, error);

    if (config == NULL)
        return -1;

    if (context->format == FORMAT_TABLE) {
        output_line(stdout, STYLE_PLAIN, "Scope:         global");
        output_line(stdout, STYLE_PLAIN, "Settings Rev:  %" PRIu64, config->settings_revision);
        output_line(stdout, STYLE_PLAIN, "Settings:");
        for (size_t i = 0; i < config->n_settings; i++)
            output_line(stdout, STYLE_PLAIN, "  %s = %s", config->settings[i]->key,
                        setting_format(config->settings[i]->value));
        return 0;
    }

    json_t *settings = json_object();
    for (size_t i = 0; i < config->n_settings; i++)
        document_put_text(settings, config->settings[i]->key,
                          setting_format(config->settings[i]->value));

    json_t *document = json_pack("{ss sI so}", "scope", "global", "settings_revision",
                                 (json_int_t)config->settings_revision, "settings", settings);
    return document_print(document, context->format, stdout, error);
}

static int
show_sandbox(struct context *context, const char *sandbox, struct error *error)
{
    const GetSandboxConfigResponse *config = policy_get_config(context, sandbox, error);

    if (config == NULL)
        return -1;

    const char *source =
        config->policy_source == POLICY_SOURCE__POLICY_SOURCE_GLOBAL ? "global" : "sandbox";
    if (context->format == FORMAT_TABLE) {
        output_line(stdout, STYLE_PLAIN, "Sandbox:       %s", sandbox);
        output_line(stdout, STYLE_PLAIN, "Config Rev:    %" PRIu64, config->config_revision);
        output_line(stdout, STYLE_PLAIN, "Policy Source: %s", source);
        output_line(stdout, STYLE_PLAIN, "Policy Hash:   %s", config->policy_hash);
        output_line(stdout, STYLE_PLAIN, "Settings:");
        for (size_t i = 0; i < config->n_settings; i++)
            output_line(stdout, STYLE_PLAIN, "  %s = %s (%s)", config->settings[i]->key,
                        setting_format(config->settings[i]->value->value),
                        scope_name(config->settings[i]->value->scope));
        return 0;
    }

    json_t *settings = json_object();
    for (size_t i = 0; i < config->n_settings; i++) {
        const EffectiveSetting *setting = config->settings[i]->value;

        json_object_set_new(settings, config->settings[i]->key,
                            json_pack("{ss ss}", "value", setting_format(setting->value), "scope",
                                      scope_name(setting->scope)));
    }

    json_t *document = json_object();
    document_put_text(document, "sandbox", sandbox);
    document_put_text(document, "workspace", config->workspace);
    document_put_number(document, "config_revision", (int64_t)config->config_revision);
    document_put_text(document, "policy_source", source);
    document_put_text(document, "policy_hash", config->policy_hash);
    json_object_set_new(document, "settings", settings);
    return document_print(document, context->format, stdout, error);
}

static int
run_get(struct context *context, struct error *error)
{
    const char *sandbox = policy_choose_sandbox(context, error);

    if (sandbox == NULL)
        return -1;
    if (options_has(&context->options, "json"))
        context->format = FORMAT_JSON;
    return text_empty(sandbox) ? show_global(context, error)
                               : show_sandbox(context, sandbox, error);
}

/* Returns the reply, and in `level` where the change was made, in words. */
static const UpdateConfigResponse *
change(struct context *context, UpdateConfigRequest *request, const char **level,
       struct error *error)
{
    const char *sandbox = policy_choose_sandbox(context, error);

    if (sandbox == NULL)
        return NULL;

    *level = text_empty(sandbox) ? "global" : "sandbox";
    return policy_send(context, sandbox, request, "This applies to every sandbox.", error);
}

static int
run_set(struct context *context, struct error *error)
{
    UpdateConfigRequest request = UPDATE_CONFIG_REQUEST__INIT;
    const char *key = options_get(&context->options, "key");
    const char *text = options_get(&context->options, "value");
    const UpdateConfigResponse *reply;
    const struct setting *setting;
    const char *level;

    if (key == NULL || text == NULL)
        return context_misuse(context, error, "give both --key and --value");

    request.setting_key = key;
    if ((setting = setting_find(key, error)) == NULL ||
        (request.setting_value = setting_parse(&context->arena, setting, text, error)) == NULL ||
        (reply = change(context, &request, &level, error)) == NULL)
        return -1;

    output_done(stdout, "Set %s setting %s=%s (revision %" PRIu64 ")", level, key,
                setting_format(request.setting_value), reply->settings_revision);
    return 0;
}

static int
run_delete(struct context *context, struct error *error)
{
    UpdateConfigRequest request = UPDATE_CONFIG_REQUEST__INIT;
    const char *key = options_get(&context->options, "key");
    const char *level;

    if (text_empty(key))
        return context_misuse(context, error, "name the setting with --key");

    request.setting_key = key;
    request.delete_setting = true;
    const UpdateConfigResponse *reply = change(context, &request, &level, error);
    if (reply == NULL)
        return -1;

    if (reply->deleted)
        output_done(stdout, "Deleted %s setting %s (revision %" PRIu64 ")", level, key,
                    reply->settings_revision);
    else
        output_done(stdout, "The %s setting %s was not set", level, key);
    return 0;
}

static const struct flag get_flags[] = {
    { "global", 0, NULL, NULL, "Those of the gateway" },
    { "json", 0, NULL, NULL, "The same as --output json" },
    { 0 },
};

static const struct command get_command = {
    .name = "get",
    .summary = "Show the settings that hold, and where each was set",
    .examples = TEXTS("settings get work", "settings get --global --output json"),
    .operands = "[SANDBOX]",
    .flags = get_flags,
    .conflicts = TEXTS("json output"),
    .has_output = true,
    .run = run_get,
};

static const struct flag set_flags[] = {
    { "value", 0, "VALUE", NULL, "Its value" },
    { "key", 0, "KEY", NULL, "The setting" },
    { "global", 0, NULL, NULL, "For every sandbox, in place of its own (admins only)" },
    { "yes", 0, NULL, NULL, "Do not ask before a global change" },
    { 0 },
};

static const struct command set_command = {
    .name = "set",
    .summary = "Set a setting",
    .examples = TEXTS("settings set --global --key " SETTING_PROVIDER_RULES " --value true"),
    .operands = "[SANDBOX]",
    .flags = set_flags,
    .run = run_set,
};

static const struct command delete_command = {
    .name = "delete",
    .summary = "Unset a setting",
    .examples = TEXTS("settings delete --global --key " SETTING_PROVIDER_RULES),
    .operands = "[SANDBOX]",
    .flags = &set_flags[1], /* all but --value */
    .run = run_delete,
};

static const struct command *const commands[] = { &get_command, &set_command, &delete_command,
                                                  NULL };

const struct command settings_command = {
    .name = "settings",
    .summary = "Show and change the settings of a sandbox, or of all",
    .examples = TEXTS("settings get work", "settings get --global"),
    .children = commands,
};
