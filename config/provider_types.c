#include "config/provider_types.h"

#include <strings.h>

#include "base/text.h"
#include "proto/map.h"

static const struct provider_type types[] = {
    {
        .name = "anthropic",
        .variables = { "ANTHROPIC_API_KEY" },
        .endpoints = "api.anthropic.com",
        .api = PROVIDER_API_ANTHROPIC,
        .base_url = "https://api.anthropic.com/v1",
        .base_url_key = "ANTHROPIC_BASE_URL",
    },
    {
        .name = "claude-code",
        .aliases = { "claude", "claude_code" },
        .variables = { "ANTHROPIC_API_KEY", "CLAUDE_API_KEY" },
        .endpoints = "api.anthropic.com",
        .programs = "/usr/bin/claude, /usr/local/bin/claude",
        .api = PROVIDER_API_ANTHROPIC,
        .base_url = "https://api.anthropic.com/v1",
        .base_url_key = "ANTHROPIC_BASE_URL",
    },
    {
        .name = "codex",
        .variables = { "OPENAI_API_KEY" },
        .endpoints = "api.openai.com, auth.openai.com, chatgpt.com",
        .programs = "/usr/bin/codex, /usr/local/bin/codex, /usr/lib/node_modules/@openai/**",
    },
    {
        .name = "copilot",
        .variables = { "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN" },
        .endpoints = "**.githubcopilot.com, copilot-proxy.githubusercontent.com",
        .programs = "/usr/bin/copilot, /usr/lib/node_modules/@github/copilot/**",
    },
    {
        .name = "deepinfra",
        .variables = { "DEEPINFRA_API_KEY" },
        .endpoints = "api.deepinfra.com",
        .programs = "/usr/bin/curl, /usr/local/bin/curl",
        .api = PROVIDER_API_OPENAI,
        .base_url = "https://api.deepinfra.com/v1/openai",
        .base_url_key = "DEEPINFRA_BASE_URL",
    },
    {
        .name = "generic",
        .endpoints = "",
    },
    {
        .name = "github",
        .aliases = { "gh" },
        .variables = { "GITHUB_TOKEN", "GH_TOKEN" },
        .endpoints = "github.com, api.github.com, uploads.github.com",
        .programs = "/usr/bin/gh, /usr/local/bin/gh, /usr/bin/git, /usr/local/bin/git",
        .only_reads = true,
    },
    {
        .name = "gitlab",
        .aliases = { "glab" },
        .variables = { "GITLAB_TOKEN", "GLAB_TOKEN", "CI_JOB_TOKEN" },
        .endpoints = "gitlab.com",
    },
    {
        .name = "nvidia",
        .variables = { "NVIDIA_API_KEY" },
        .endpoints = "integrate.api.nvidia.com",
        .programs = "/usr/bin/curl, /usr/local/bin/curl",
        .api = PROVIDER_API_OPENAI,
        .base_url = "https://integrate.api.nvidia.com/v1",
        .base_url_key = "NVIDIA_BASE_URL",
    },
    {
        .name = "openai",
        .variables = { "OPENAI_API_KEY" },
        .endpoints = "api.openai.com",
        .api = PROVIDER_API_OPENAI,
        .base_url = "https://api.openai.com/v1",
        .base_url_key = "OPENAI_BASE_URL",
    },
    {
        /* Its keys are three companies', so no one list of endpoints suits them all. */
        .name = "opencode",
        .variables = { "OPENCODE_API_KEY", "OPENROUTER_API_KEY", "OPENAI_API_KEY" },
        .endpoints = "",
    },
    {
        .name = "outlook",
        .endpoints = "graph.microsoft.com",
    },
};

static bool
is_called(const struct provider_type *type, const char *name)
{
    for (const char *const *alias = type->aliases; *alias != NULL; alias++) {
        if (strcasecmp(*alias, name) == 0)
            return true;
    }
    return strcasecmp(type->name, name) == 0;
}

const struct provider_type *
provider_type_find(const char *name, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *names[COUNT(types)];

    for (size_t i = 0; i < COUNT(types); i++) {
        if (is_called(&types[i], name))
            return &types[i];
        names[i] = types[i].name;
    }

    error_invalid(error, "provider.type",
                  "\"%.64s\" is not one of: %s. For another service, use generic with --config "
                  "endpoints=HOST",
                  name, text_join(&arena, names, COUNT(names), ", "));
    return NULL;
}

const char *
provider_type_own_url(const struct provider_type *type, const Provider *provider)
{
    return type->base_url_key == NULL ? NULL : MAP_GET(provider, config, type->base_url_key);
}

const char *
provider_type_endpoints(const struct provider_type *type, const Provider *provider)
{
    const char *text = MAP_GET(provider, config, PROVIDER_ENDPOINTS_KEY);

    /* The key for another server is nothing that the usual one should see. */
    if (text == NULL)
        text = provider_type_own_url(type, provider);
    return text != NULL ? text : type->endpoints;
}
