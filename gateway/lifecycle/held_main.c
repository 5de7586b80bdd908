/*
 * The main process of a sandbox that requires approval. Its supervisor is configured without it,
 * and tells each gateway that joins whether it still waits: so that needs no storing.
 */
#include "base/text.h"
#include "gateway/audit/entry.h"
#include "gateway/lifecycle/steps.h"
#include "gateway/oversight/hold.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/spec.h"

static void
answered(struct link_stream *stream, UNUSED const Link__Up *up, UNUSED struct frame_fds *fds)
{
    link_close_stream(stream);
}

/* The next link asks again. */
static void
lost(UNUSED struct link_stream *stream, UNUSED const struct error *error)
{
}

static void
release(struct sandbox *sandbox, Link__Exec *exec)
{
    struct link_stream *stream = &sandbox->lifecycle->main_stream;
    Link__Down down = LINK__DOWN__INIT;
    struct error error;

    exec->as_main = true;
    down.body_case = LINK__DOWN__BODY_EXEC;
    down.exec = exec;

    step_save(sandbox, NULL);
    *stream = (struct link_stream){ .received = answered, .lost = lost };
    if (link_open_stream(sandbox->link, stream, &down, NULL, &error) < 0)
        sandbox_log(sandbox, LOG_LEVEL_ERROR, "cannot start the main process: %s", error.message);
}

static void
decided(void *context, const Approval *decision, const struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct sandbox *sandbox = context;
    Link__Exec *exec = spec_main_process(sandbox->record->spec, &arena);
    const char *refusal = error != NULL ? error->message : hold_refusal(decision, &arena);

    sandbox->lifecycle->main_hold = NULL;
    sandbox->lifecycle->main_refused = refusal != NULL;
    grant_add_placeholders(sandbox, exec, &arena);
    if (decision != NULL)
        audit_main_started(sandbox, exec, decision, NULL);
    if (refusal == NULL) {
        hold_apply_edit(decision, exec);
    } else {
        sandbox_log(sandbox, LOG_LEVEL_WARN, "the main process will not run: %s", refusal);
        exec->refusal = text_escaped(&arena, refusal);
    }
    release(sandbox, exec);
}

void
held_main_begin(struct sandbox *sandbox)
{
    cleanup_arena struct arena arena = { 0 };
    Link__Exec *exec = spec_main_process(sandbox->record->spec, &arena);
    struct error error;

    if (exec->n_command == 0 || sandbox->record->main_exited)
        return;

    grant_add_placeholders(sandbox, exec, &arena);

    const char *pattern = hold_find_pattern(sandbox, exec, (struct slice){ 0 }, false);
    if (pattern != NULL) {
        sandbox->lifecycle->main_refused = false;
        audit_main_started(sandbox, exec, NULL, pattern);
        release(sandbox, exec);
        return;
    }

    HeldCommand *held = hold_describe(sandbox, exec, sandbox->owner, &arena);
    held->main_process = true;
    sandbox->lifecycle->main_hold = hold_begin(sandbox, held, decided, sandbox, &error);
    if (sandbox->lifecycle->main_hold == NULL)
        decided(sandbox, NULL, &error);
}

void
held_main_end(struct sandbox *sandbox)
{
    hold_free(take_pointer(&sandbox->lifecycle->main_hold));
}
