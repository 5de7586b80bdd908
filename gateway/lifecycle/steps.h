/*
 * The inside of a lifecycle, for this folder only. lifecycle.c records what is wanted, steps.c runs
 * the driver's jobs towards it, and supervision.c attends to the supervisor that they yield.
 */
#pragma once

#include "gateway/lifecycle/lifecycle.h"
#include "gateway/sandbox/link.h"

#define PHASE(name) SANDBOX_PHASE__SANDBOX_PHASE_##name

/* For sleep.c. */
struct sleep {
    unsigned saving;
    struct freeze *freeze;
    bool is_frozen; /* the supervisor has confirmed it */

    unsigned uses; /* of enum sandbox_use */
    int64_t last_used_ms;
    struct timer *idle; /* NULL unless it has a link, and may sleep */
};

struct lifecycle {
    /* The intent to act on. The record's runs ahead of it while `saving`. */
    Intent intent;
    unsigned saving;

    /* What to try next. For an intent other than to run, both kinds of try are the same. */
    enum attempt {
        ATTEMPT_NONE,
        ATTEMPT_JOIN,
        ATTEMPT_START
    } attempt;
    struct job *job;
    bool saving_policy; /* a supervisor waits for that */
    bool forgetting;    /* the row is being deleted */
    bool abandoned;
    bool pinned;

    unsigned rejoins;
    int64_t ready_since_ms;
    struct sleep sleep;

    /* For held_main.c. */
    struct hold *main_hold;
    struct link_stream main_stream;
    bool main_refused;

    /* From the driver, until the supervisor has its orders. */
    struct arena image_arena;
    struct driver_link image;
    const Link__Hello *hello; /* only of a standby */
};

/* As lifecycle_request, for a wish of the sandbox's own: a planned restart stays. */
int step_request(struct sandbox *, Intent, struct error *);

/* Acts on an intent that has been stored. */
void lifecycle_pursue(struct sandbox *, Intent);

/* Stores the record. `done` gets the sandbox, and may be NULL. */
void step_save(struct sandbox *, store_written *done);

/* Tells the mirrors of its phase, if there can be any. */
void step_publish(struct sandbox *);

/* These change the phase, but not a mirror's. `reason` is a constant. */
void step_enter(struct sandbox *, SandboxPhase, const char *reason);
void step_fail(struct sandbox *, SandboxPhase, const char *reason, const struct error *);

/* Asks for a try, which begins once no step is under way. Whatever ends a step must advance. */
void step_try(struct sandbox *, enum attempt);
void step_advance(struct sandbox *);
bool step_is_under_way(const struct lifecycle *);

/* For a job's `done`, where the job's context is the sandbox. */
struct sandbox *step_end_job(struct job *);

/* Deletes the sandbox's rows, and then frees it. The second only deletes. */
void step_forget(struct sandbox *);
void step_delete_rows(struct sandbox *, store_written *done, void *context);

/* Takes up a mirror where its last holder left it. */
void lifecycle_take_over(struct sandbox *);

/* Makes it a mirror that is moving. What is under way comes to nothing, but must end before it may
 * be changed. */
void lifecycle_release(struct sandbox *);

/* The database is back, with that record: finishes what its absence has cut short. */
void lifecycle_mend(struct sandbox *, const SandboxRecord *stored);

/* Takes the link from a job whose output is a struct driver_link. */
void supervision_begin(struct sandbox *, struct job *);

/* Takes a standby's link instead. The second answers its greeting, if the link is still open. */
void supervision_inherit(struct sandbox *, const struct standby *);
void supervision_answer_standby(struct sandbox *);

/* Closes the link, if there is one. Commands that have a caller end with UNAVAILABLE. */
void supervision_end(struct sandbox *, const char *why);

/* For a supervisor that waits for its main process: seeks approval, until the link is closed. */
void held_main_begin(struct sandbox *);
void held_main_end(struct sandbox *);

/* Whether the sandbox stops when its main process exits, if only to be restarted. */
bool supervision_ends_with_main(const SandboxRecord *);
