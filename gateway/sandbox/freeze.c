#include "gateway/sandbox/freeze.h"

#include "gateway/loop.h"
#include "gateway/sandbox/link.h"

/* The supervisor gives up sooner, if it is well. */
#define PATIENCE_MS 19000

struct freeze {
    struct link_stream stream;
    struct timer *patience;
    bool confirmed;
    freeze_changed *changed;
    void *context;
};

static void
lost(struct link_stream *stream, const struct error *error)
{
    struct freeze *freeze = CONTAINER_OF(stream, struct freeze, stream);

    timer_stop(freeze->patience);
    link_close_stream(stream);
    freeze->changed(freeze->context, error);
}

static void
received(struct link_stream *stream, const Link__Up *up, UNUSED struct frame_fds *fds)
{
    struct freeze *freeze = CONTAINER_OF(stream, struct freeze, stream);
    struct error error;

    if (up->body_case == LINK__UP__BODY_FROZEN && !freeze->confirmed) {
        freeze->confirmed = true;
        timer_stop(freeze->patience);
        freeze->changed(freeze->context, NULL);
        return;
    }

    if (up->body_case == LINK__UP__BODY_FAILURE)
        link_read_failure(up->failure, &error);
    else
        error_set(&error, ERROR_INTERNAL, "its supervisor spoke out of turn");
    error_wrap(&error, "cannot freeze the sandbox");
    lost(stream, &error);
}

static void
patience_ended(void *context)
{
    struct error error;

    error_set(&error, ERROR_DEADLINE_EXCEEDED,
              "cannot freeze the sandbox: its supervisor does not answer");
    lost(context, &error);
}

int
freeze_check(const struct sandbox *sandbox, struct error *error)
{
    if (sandbox->link == NULL || !sandbox_is_running(sandbox))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" is not running: it is in phase %s", sandbox->name,
                         sandbox_phase_name(sandbox->phase));
    if (!link_can_freeze(sandbox->link))
        return error_set(error, ERROR_UNIMPLEMENTED,
                         "sandbox \"%s\" was started by an earlier release, which cannot freeze "
                         "it; stop and start it",
                         sandbox->name);
    return 0;
}

static struct freeze *
hold(struct sandbox *sandbox, bool lasting, freeze_changed *changed, void *context,
     struct error *error)
{
    cleanup_free struct freeze *freeze = xmalloc(sizeof(*freeze));
    Link__Freeze request = LINK__FREEZE__INIT;
    Link__Down down = LINK__DOWN__INIT;

    *freeze = (struct freeze){
        .stream = { .received = received, .lost = lost },
        .changed = changed,
        .context = context,
    };
    request.lasting = lasting;
    down.body_case = LINK__DOWN__BODY_FREEZE;
    down.freeze = &request;
    if (freeze_check(sandbox, error) < 0 ||
        link_open_stream(sandbox->link, &freeze->stream, &down, NULL, error) < 0)
        return NULL;

    freeze->patience = timer_new(patience_ended, &freeze->stream);
    timer_start(freeze->patience, PATIENCE_MS);
    return take_pointer(&freeze);
}

struct freeze *
freeze_hold(struct sandbox *sandbox, freeze_changed *changed, void *context, struct error *error)
{
    return hold(sandbox, false, changed, context, error);
}

struct freeze *
freeze_hold_lasting(struct sandbox *sandbox, freeze_changed *changed, void *context,
                    struct error *error)
{
    return hold(sandbox, true, changed, context, error);
}

void
freeze_release(struct freeze *freeze)
{
    if (freeze == NULL)
        return;

    link_close_stream(&freeze->stream);
    timer_free(freeze->patience);
    free(freeze);
}
