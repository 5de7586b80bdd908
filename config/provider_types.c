#include "config/provider_types.h"

#include <strings.h>

#include "base/text.h"
#include "proto/map.h"

#define CATEGORY(name) PROVIDER_PROFILE_CATEGORY__PROVIDER_PROFILE_CATEGORY_##name

#define PYTHONS "/usr/bin/python3, /sandbox/.venv/bin/python, /sandbox/.uv/python/**"

const struct provider_type provider_types[] = {
    {
        .name = "anthropic",
        .category = CATEGORY(INFERENCE),
        .variables = { "ANTHROPIC_API_KEY" },
        .endpoints = "api.anthropic.com",
        .api = PROVIDER_API_ANTHROPIC,
        .base_url = "https://api.anthropic.com/v1",
        .base_url_key = "ANTHROPIC_BASE_URL",
    },
    {
        .name = "aws",
        .category = CATEGORY(OTHER),
        .variables = { PROVIDER_AWS_ID, PROVIDER_AWS_KEY, "AWS_SESSION_TOKEN" },
        .endpoints = "",
        .is_bindable = true,
    },
    {
        .name = "aws-s3",
        .category = CATEGORY(DATA),
        .variables = { PROVIDER_AWS_ID, PROVIDER_AWS_KEY, "AWS_SESSION_TOKEN" },
        .endpoints = "s3.amazonaws.com, *.s3.amazonaws.com, s3.*.amazonaws.com, "
                     "*.s3.*.amazonaws.com, s3.dualstack.*.amazonaws.com, "
                     "*.s3.dualstack.*.amazonaws.com",
        .programs = "/usr/bin/curl, /usr/local/bin/aws, " PYTHONS,
        .signing_service = "s3",
    },
    {
        .name = "claude-code",
        .category = CATEGORY(AGENT),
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
        .category = CATEGORY(AGENT),
        .variables = { "OPENAI_API_KEY" },
        .endpoints = "api.openai.com, auth.openai.com, chatgpt.com",
        .programs = "/usr/bin/codex, /usr/local/bin/codex, /usr/lib/node_modules/@openai/**",
    },
    {
        .name = "copilot",
        .category = CATEGORY(AGENT),
        .variables = { "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN" },
        .endpoints = "**.githubcopilot.com, copilot-proxy.githubusercontent.com",
        .programs = "/usr/bin/copilot, /usr/lib/node_modules/@github/copilot/**",
    },
    {
        .name = "cursor",
        .category = CATEGORY(AGENT),
        .endpoints = "api2.cursor.sh, download.cursor.sh, repo.cursor.sh, "
                     "cursor.blob.core.windows.net, cursor.download.prss.microsoft.com",
        .needs_no_secret = true,
        .programs = "/usr/bin/curl, /usr/bin/wget, /sandbox/.cursor-server/**",
    },
    {
        .name = "deepinfra",
        .category = CATEGORY(INFERENCE),
        .variables = { "DEEPINFRA_API_KEY" },
        .endpoints = "api.deepinfra.com",
        .programs = "/usr/bin/curl, /usr/local/bin/curl",
        .api = PROVIDER_API_OPENAI,
        .base_url = "https://api.deepinfra.com/v1/openai",
        .base_url_key = "DEEPINFRA_BASE_URL",
    },
    {
        .name = "generic",
        .category = CATEGORY(OTHER),
        .endpoints = "",
    },
    {
        .name = "github",
        .category = CATEGORY(SOURCE_CONTROL),
        .aliases = { "gh" },
        .variables = { "GITHUB_TOKEN", "GH_TOKEN" },
        .endpoints = "github.com, api.github.com, uploads.github.com",
        .programs = "/usr/bin/gh, /usr/local/bin/gh, /usr/bin/git, /usr/local/bin/git",
        .only_reads = true,
    },
    {
        .name = "gitlab",
        .category = CATEGORY(SOURCE_CONTROL),
        .aliases = { "glab" },
        .variables = { "GITLAB_TOKEN", "GLAB_TOKEN", "CI_JOB_TOKEN" },
        .endpoints = "gitlab.com",
    },
    {
        .name = "nvidia",
        .category = CATEGORY(INFERENCE),
        .variables = { "NVIDIA_API_KEY" },
        .endpoints = "integrate.api.nvidia.com",
        .programs = "/usr/bin/curl, /usr/local/bin/curl",
        .api = PROVIDER_API_OPENAI,
        .base_url = "https://integrate.api.nvidia.com/v1",
        .base_url_key = "NVIDIA_BASE_URL",
    },
    {
        .name = "openai",
        .category = CATEGORY(INFERENCE),
        .variables = { "OPENAI_API_KEY" },
        .endpoints = "api.openai.com",
        .api = PROVIDER_API_OPENAI,
        .base_url = "https://api.openai.com/v1",
        .base_url_key = "OPENAI_BASE_URL",
    },
    {
        /* Its keys are three companies', so no one list of endpoints suits them all. */
        .name = "opencode",
        .category = CATEGORY(AGENT),
        .variables = { "OPENCODE_API_KEY", "OPENROUTER_API_KEY", "OPENAI_API_KEY" },
        .endpoints = "",
    },
    {
        .name = "outlook",
        .category = CATEGORY(MESSAGING),
        .endpoints = "graph.microsoft.com",
    },
    {
        .name = "pypi",
        .category = CATEGORY(DATA),
        .endpoints = "pypi.org, files.pythonhosted.org, downloads.python.org, github.com, "
                     "api.github.com, objects.githubusercontent.com",
        .needs_no_secret = true,
        .programs = "/usr/local/bin/uv, " PYTHONS,
        .only_reads = true,
    },
};

const size_t n_provider_types = COUNT(provider_types);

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
    const char *names[COUNT(provider_types)];

    for (size_t i = 0; i < COUNT(provider_types); i++) {
        if (is_called(&provider_types[i], name))
            return &provider_types[i];
        names[i] = provider_types[i].name;
    }

    error_invalid(error, "provider.type",
                  "\"%.64s\" is not one of: %s. For another service, use generic with --config "
                  "endpoints=HOST, or import a profile",
                  name, text_join(&arena, names, COUNT(names), ", "));
    return NULL;
}

const struct provider_type *
provider_type_of(const Provider *provider)
{
    static const struct provider_type profiled = {
        .name = "of a profile",
        .endpoints = "",
        .needs_no_secret = true,
    };
    struct error unknown;
    const struct provider_type *type = provider_type_find(provider->type, &unknown);

    return type != NULL ? type : &profiled;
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
