#include "gateway/egress/targets.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "policy/decide.h"

#define FRESH_MS 1000
#define ANSWER_TIMEOUT_MS 10000

static void
stop_asking(struct targets *targets)
{
    link_close_stream(&targets->stream);
    timer_free(take_pointer(&targets->patience));
}

void
targets_forget(struct targets *targets)
{
    stop_asking(targets);
    arena_free(&targets->arena);
    arena_free(&targets->answer_arena);
    targets->paths = (struct strings){ 0 };
    targets->answer = NULL;
}

void
targets_set_policy(struct targets *targets, const SandboxPolicy *policy)
{
    cleanup_arena struct arena scratch = { 0 };

    targets_forget(targets);
    if (policy == NULL)
        return;

    struct strings paths = policy_binary_paths(&scratch, policy);
    for (size_t i = 0; i < paths.count; i++)
        strings_add(&targets->paths, &targets->arena,
                    arena_strdup(&targets->arena, paths.items[i]));
}

bool
targets_are_fresh(const struct targets *targets)
{
    return targets->paths.count == 0 ||
           (targets->answer != NULL && clock_steady_ms() - targets->answered_ms < FRESH_MS);
}

bool
targets_are_awaited(const struct targets *targets)
{
    return targets->patience != NULL;
}

static void
give_up(void *context)
{
    struct targets *targets = context;
    struct error error;

    stop_asking(targets);
    error_set(&error, ERROR_UNAVAILABLE, "the supervisor does not say where binaries' links lead");
    targets->followed(targets, false, &error);
}

static void
stream_lost(struct link_stream *stream, UNUSED const struct error *error)
{
    give_up(CONTAINER_OF(stream, struct targets, stream));
}

static void
answered(struct link_stream *stream, const Link__Up *up, UNUSED struct frame_fds *fds)
{
    struct targets *targets = CONTAINER_OF(stream, struct targets, stream);

    if (up->body_case != LINK__UP__BODY_LINK_TARGETS ||
        up->link_targets->n_targets != targets->paths.count) {
        give_up(targets);
        return;
    }

    bool changed = targets->answer == NULL;
    for (size_t i = 0; !changed && i < targets->paths.count; i++)
        changed = !text_equal(targets->answer->targets[i], up->link_targets->targets[i]);

    if (changed) {
        arena_free(&targets->answer_arena);
        targets->answer = wire_copy(up->link_targets, &targets->answer_arena);
    }
    targets->answered_ms = clock_steady_ms();
    stop_asking(targets);
    targets->followed(targets, changed, NULL);
}

int
targets_follow(struct targets *targets, struct link *link, struct error *error)
{
    Link__FollowLinks request = LINK__FOLLOW_LINKS__INIT;
    Link__Down down = LINK__DOWN__INIT;

    request.paths = targets->paths.items;
    request.n_paths = targets->paths.count;
    down.body_case = LINK__DOWN__BODY_FOLLOW_LINKS;
    down.follow_links = &request;

    targets->stream = (struct link_stream){ .received = answered, .lost = stream_lost };
    if (link_open_stream(link, &targets->stream, &down, NULL, error) < 0)
        return -1;

    targets->patience = timer_new(give_up, targets);
    timer_start(targets->patience, ANSWER_TIMEOUT_MS);
    return 0;
}

void
targets_configure(const struct targets *targets, Egress__Configure *configure, struct arena *arena)
{
    configure->binary_targets = arena_alloc(arena, targets->paths.count, sizeof(void *));

    for (size_t i = 0; i < targets->paths.count; i++) {
        if (text_empty(targets->answer->targets[i]))
            continue;

        Egress__Configure__BinaryTargetsEntry *entry =
            wire_new(arena, &egress__configure__binary_targets_entry__descriptor);
        entry->key = targets->paths.items[i];
        entry->value = targets->answer->targets[i];
        configure->binary_targets[configure->n_binary_targets++] = entry;
    }
}
