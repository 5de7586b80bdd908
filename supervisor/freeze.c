#include "supervisor/freeze.h"

#include "supervisor/command.h"
#include "supervisor/freezer.h"
#include "supervisor/link.h"

#define MAX_DEFERRED_SIZE (32 * MIB)

/* The stream of a lasting freeze whose link has gone. */
#define NO_STREAM 0

struct hold {
    TAILQ_ENTRY(hold) entry;
    uint64_t stream;
    bool lasting;
};

struct deferred {
    TAILQ_ENTRY(deferred) entry;
    const Link__Down *message;
    struct arena arena;
    struct frame_fds fds;
};

static TAILQ_HEAD(, hold) holds = TAILQ_HEAD_INITIALIZER(holds);
static bool is_confirmed;

static TAILQ_HEAD(, deferred) queue = TAILQ_HEAD_INITIALIZER(queue);
static size_t queue_size;
static freeze_replay *replay;

void
freeze_open(freeze_replay *obey)
{
    replay = obey;
}

static void
drop_deferred(struct deferred *deferred)
{
    TAILQ_REMOVE(&queue, deferred, entry);
    queue_size -= deferred->arena.size;
    frame_fds_close(&deferred->fds);
    arena_free(&deferred->arena);
    free(deferred);
}

static void
drop_hold(struct hold *hold)
{
    struct deferred *deferred, *next;

    TAILQ_REMOVE(&holds, hold, entry);
    free(hold);
    if (!TAILQ_EMPTY(&holds))
        return;

    is_confirmed = false;
    freezer_thaw();
    commands_pause_timeouts(false);
    TAILQ_FOREACH_SAFE(deferred, &queue, entry, next) {
        replay(deferred->message, &deferred->fds);
        drop_deferred(deferred);
    }
}

static void
confirm(uint64_t stream)
{
    Link__Frozen frozen = LINK__FROZEN__INIT;

    link_answer(stream, LINK__UP__BODY_FROZEN, &frozen, NULL);
}

static void
freezer_done(const struct error *error)
{
    struct hold *hold, *next;

    is_confirmed = error == NULL;
    TAILQ_FOREACH_SAFE(hold, &holds, entry, next) {
        if (hold->stream != NO_STREAM && error == NULL)
            confirm(hold->stream);
        else if (hold->stream != NO_STREAM)
            link_refuse(hold->stream, error);

        if (error != NULL)
            drop_hold(hold);
    }
}

static struct hold *
find_lasting(void)
{
    struct hold *hold;

    TAILQ_FOREACH(hold, &holds, entry) {
        if (hold->lasting)
            break;
    }
    return hold;
}

bool
freeze_is_lasting(void)
{
    return find_lasting() != NULL;
}

void
freeze_begin(uint64_t stream, const Link__Freeze *request)
{
    struct hold *hold = request->lasting ? find_lasting() : NULL;

    if (TAILQ_EMPTY(&holds)) {
        commands_pause_timeouts(true);
        freezer_start(freezer_done);
    }
    if (hold == NULL) {
        hold = xcalloc(1, sizeof(*hold));
        TAILQ_INSERT_TAIL(&holds, hold, entry);
    }

    hold->stream = stream;
    hold->lasting = request->lasting;
    if (is_confirmed)
        confirm(stream);
}

void
freeze_release(uint64_t stream)
{
    struct deferred *deferred, *next;
    struct hold *hold;

    TAILQ_FOREACH_SAFE(deferred, &queue, entry, next) {
        if (deferred->message->stream == stream)
            drop_deferred(deferred);
    }
    TAILQ_FOREACH(hold, &holds, entry) {
        if (hold->stream == stream) {
            drop_hold(hold);
            return;
        }
    }
}

void
freeze_release_all(void)
{
    struct deferred *deferred, *next_deferred;
    struct hold *hold, *next_hold;

    TAILQ_FOREACH_SAFE(deferred, &queue, entry, next_deferred)
        drop_deferred(deferred);

    TAILQ_FOREACH_SAFE(hold, &holds, entry, next_hold) {
        if (hold->lasting)
            hold->stream = NO_STREAM;
        else
            drop_hold(hold);
    }
}

static bool
must_wait(const Link__Down *down)
{
    switch (down->body_case) {
    case LINK__DOWN__BODY_FILES:
        return !(down->files->while_frozen && is_confirmed);
    case LINK__DOWN__BODY_EXEC:
    case LINK__DOWN__BODY_RESIZE:
    case LINK__DOWN__BODY_SIGNAL:
    case LINK__DOWN__BODY_END_INPUT:
        return true;
    default:
        return false;
    }
}

bool
freeze_defer(const Link__Down *down, struct arena *arena, struct frame_fds *fds)
{
    struct error error;

    if (TAILQ_EMPTY(&holds) || !must_wait(down))
        return false;

    if (queue_size > MAX_DEFERRED_SIZE) {
        error_set(&error, ERROR_RESOURCE_EXHAUSTED,
                  "over %zu MiB of commands are waiting for the sandbox to thaw; try again",
                  MAX_DEFERRED_SIZE / MIB);
        link_refuse(down->stream, &error);
        return true;
    }

    struct deferred *deferred = xmalloc(sizeof(*deferred));
    *deferred = (struct deferred){ .message = down, .arena = *arena, .fds = *fds };
    TAILQ_INSERT_TAIL(&queue, deferred, entry);
    queue_size += arena->size;
    *arena = (struct arena){ 0 };
    fds->count = 0;
    return true;
}
