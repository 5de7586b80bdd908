#include "policy/policy.h"

#include <assert.h>
#include <openssl/sha.h>

#include "base/text.h"
#include "policy/canonical.h"
#include "policy/validate.h"
#include "proto/wire.h"

SandboxPolicy *
policy_default(struct arena *arena)
{
    static const uint8_t text[] = {
#include "default_policy.inc"
    };
    struct error error;
    SandboxPolicy *policy = policy_parse(arena, "default-policy.yaml",
                                         (struct slice){ text, sizeof(text) }, NULL, &error);

    assert(policy != NULL);
    return policy;
}

SandboxPolicy *
policy_of_rule(struct arena *arena, NetworkPolicyRule *rule)
{
    SandboxPolicy *policy = wire_new(arena, &sandbox_policy__descriptor);
    SandboxPolicy__NetworkPoliciesEntry *entry =
        wire_new(arena, &sandbox_policy__network_policies_entry__descriptor);

    entry->key = rule->name;
    entry->value = rule;
    policy->version = 1;
    policy->network_policies = arena_copy(arena, &entry, sizeof(void *));
    policy->n_network_policies = 1;
    return policy;
}

SandboxPolicy *
policy_accept(struct arena *arena, const SandboxPolicy *policy, struct strings *warnings,
              struct error *error)
{
    return validate_policy(policy, &(struct review){ arena, NULL, warnings, error });
}

void
policy_hash(const SandboxPolicy *policy, char hash[POLICY_HASH_SIZE])
{
    cleanup_arena struct arena scratch = { 0 };
    struct slice bytes = wire_pack(canonical_policy(&scratch, policy), &scratch);
    uint8_t digest[SHA256_DIGEST_LENGTH];

    text_hex(hash, must_allocate(SHA256(bytes.data, bytes.size, digest)), sizeof(digest));
}

const FilesystemPolicy *
policy_filesystem(struct arena *arena, const SandboxPolicy *policy)
{
    return policy->filesystem != NULL ? policy->filesystem : policy_default(arena)->filesystem;
}

/* The first of `paths` that is not among `others`, or NULL. */
static const char *
first_extra(const char **paths, size_t count, const char **others, size_t n_others)
{
    for (size_t i = 0; i < count; i++) {
        size_t j = 0;

        while (j < n_others && !text_equal(paths[i], others[j]))
            j++;
        if (j == n_others)
            return paths[i];
    }
    return NULL;
}

static int
refuse_change(const char *field, const char *verb, const char *value, struct error *error)
{
    return error_invalid(error, field,
                         "cannot %s %.300s in a live sandbox; leave the section out to keep it as "
                         "it is, or create a new sandbox",
                         verb, value);
}

static int
check_same_paths(const char *field, const char **current, size_t n_current, const char **next,
                 size_t n_next, struct error *error)
{
    const char *added = first_extra(next, n_next, current, n_current);
    const char *removed = first_extra(current, n_current, next, n_next);

    if (added != NULL)
        return refuse_change(field, "add", added, error);
    if (removed != NULL)
        return refuse_change(field, "remove", removed, error);
    return 0;
}

static int
check_same_word(const char *field, const char *current, const char *next, struct error *error)
{
    if (text_equal(current, next))
        return 0;
    return refuse_change(field, "change to", text_empty(next) ? "the default" : next, error);
}

static int
check_same_files(const FilesystemPolicy *current, const FilesystemPolicy *next, struct error *error)
{
    if (check_same_paths("filesystem_policy.read_only", current->read_only, current->n_read_only,
                         next->read_only, next->n_read_only, error) < 0 ||
        check_same_paths("filesystem_policy.read_write", current->read_write, current->n_read_write,
                         next->read_write, next->n_read_write, error) < 0)
        return -1;

    return check_same_word("filesystem_policy.include_workdir",
                           current->include_workdir ? "true" : "false",
                           next->include_workdir ? "true" : "false", error);
}

static int
check_same_landlock(const LandlockPolicy *current, const LandlockPolicy *next, struct error *error)
{
    return check_same_word("landlock.compatibility",
                           current != NULL ? current->compatibility : "best_effort",
                           next->compatibility, error);
}

static int
check_same_process(const ProcessPolicy *current, const ProcessPolicy *next, struct error *error)
{
    static const ProcessPolicy unset = PROCESS_POLICY__INIT;

    if (current == NULL)
        current = &unset;
    if (check_same_word("process.run_as_user", current->run_as_user, next->run_as_user, error) < 0)
        return -1;
    return check_same_word("process.run_as_group", current->run_as_group, next->run_as_group,
                           error);
}

SandboxPolicy *
policy_replace(struct arena *arena, const SandboxPolicy *current, const SandboxPolicy *next,
               struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };

    if (next->filesystem != NULL &&
        check_same_files(policy_filesystem(&scratch, current), next->filesystem, error) < 0)
        return NULL;
    if (next->landlock != NULL && check_same_landlock(current->landlock, next->landlock, error) < 0)
        return NULL;
    if (next->process != NULL && check_same_process(current->process, next->process, error) < 0)
        return NULL;

    SandboxPolicy replaced = *current;
    replaced.network_policies = next->network_policies;
    replaced.n_network_policies = next->n_network_policies;
    return policy_accept(arena, &replaced, NULL, error);
}
