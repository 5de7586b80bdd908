#include "tests/unit/policy/fixture.h"

#include "base/text.h"

struct arena fixture_arena;

static SandboxPolicy *
parse(const char *yaml, struct strings *warnings, struct error *error)
{
    struct slice text = { (const uint8_t *)yaml, strlen(yaml) };

    return policy_parse(&fixture_arena, "p.yaml", text, warnings, error);
}

SandboxPolicy *
parsed(const char *yaml)
{
    struct error error = { 0 };
    SandboxPolicy *policy = parse(yaml, NULL, &error);

    ASSERT_TEXT(error.message, "");
    CU_ASSERT_PTR_NOT_NULL_FATAL(policy);
    return policy;
}

const struct compiled_policy *
compiled(const char *yaml)
{
    struct error error;
    const struct compiled_policy *policy =
        policy_compile(&fixture_arena, parsed(yaml), NULL, &error);

    CU_ASSERT_PTR_NOT_NULL_FATAL(policy);
    return policy;
}

const char *
refusal_of(const char *yaml)
{
    struct error error;

    return parse(yaml, NULL, &error) != NULL ? "" : arena_strdup(&fixture_arena, error.message);
}

const char *
warnings_of(const char *yaml)
{
    struct strings warnings = { 0 };
    struct error error;

    CU_ASSERT_PTR_NOT_NULL(parse(yaml, &warnings, &error));
    return text_join(&fixture_arena, warnings.items, warnings.count, "\n");
}

const char *
formatted(const SandboxPolicy *policy)
{
    return policy_format(&fixture_arena, policy);
}

const char *
hash_of(const SandboxPolicy *policy)
{
    char hash[POLICY_HASH_SIZE];

    policy_hash(policy, hash);
    return arena_strdup(&fixture_arena, hash);
}
