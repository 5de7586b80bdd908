#include "gateway/policy/scene.h"

#include "gateway/policy/effective.h"
#include "gateway/provider/binding.h"
#include "gateway/provider/grant.h"
#include "gateway/provider/provider.h"

/* A provider whose endpoints cannot be told gives no secret to any. */
static void
add_places(struct buffer *places, const struct provider *provider, const SandboxPolicy *policy,
           struct arena *arena)
{
    struct endpoints endpoints;
    struct error ignored;

    if (provider == NULL ||
        binding_endpoints(provider->description, policy, arena, &endpoints, &ignored) < 0)
        return;

    for (size_t i = 0; i < endpoints.count; i++) {
        const Egress__CredentialEndpoint *endpoint = endpoints.items[i];
        const struct secret_place place = { provider->name, endpoint->host, endpoint->port };

        buffer_append(places, &place, sizeof(place));
    }
}

const struct proposal_scene *
scene_of(const struct sandbox *sandbox, struct arena *arena)
{
    cleanup_buffer struct buffer places = { 0 };
    struct proposal_scene *scene = arena_new(arena, struct proposal_scene);
    const SandboxPolicy *policy = effective_policy(sandbox, arena);
    struct strings names = grant_attached(sandbox);

    for (size_t i = 0; i < names.count; i++)
        add_places(&places, provider_find(sandbox->workspace, names.items[i]), policy, arena);

    scene->policy = policy != NULL ? policy : policy_default(arena);
    scene->workdir = sandbox->workdir;
    scene->n_places = places.size / sizeof(struct secret_place);
    if (scene->n_places > 0)
        scene->places = arena_copy(arena, places.data, places.size);
    return scene;
}

const char *
scene_token(const PolicyChunk *chunk, struct arena *arena)
{
    char *token = arena_alloc(arena, POLICY_HASH_SIZE, 1);

    policy_hash(policy_of_rule(arena, chunk->proposed_rule), token);
    return token;
}

PolicyChunk *
scene_show(const struct proposal_scene *scene, const PolicyChunk *chunk, struct arena *arena)
{
    PolicyChunk *shown = arena_copy(arena, chunk, sizeof(*chunk));

    shown->review_token = scene_token(chunk, arena);
    shown->security_notes = proposal_concerns(arena, chunk->proposed_rule, scene);
    return shown;
}
