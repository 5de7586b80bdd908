/*
 * The inside of a lifecycle, for this folder only. lifecycle.c records what is wanted, steps.c runs
 * the driver's jobs towards it, and supervision.c attends to the supervisor that they yield.
 */
#pragma once

#include "gateway/sandbox/lifecycle.h"

#define PHASE(name) SANDBOX_PHASE__SANDBOX_PHASE_##name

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

    unsigned rejoins;
    int64_t ready_since_ms;

    /* From the driver, until the supervisor has its orders. */
    struct arena image_arena;
    struct driver_link image;
};

/* Stores the record. `done` gets the sandbox, and may be NULL. */
void step_save(struct sandbox *, store_written *done);

/* These change the phase. `reason` is a constant. */
void step_enter(struct sandbox *, SandboxPhase, const char *reason);
void step_fail(struct sandbox *, SandboxPhase, const char *reason, const struct error *);

/* Asks for a try, which begins once no step is under way. Whatever ends a step must advance. */
void step_try(struct sandbox *, enum attempt);
void step_advance(struct sandbox *);
bool step_is_under_way(const struct lifecycle *);

/* For a job's `done`, where the job's context is the sandbox. */
struct sandbox *step_end_job(struct job *);

/* Deletes the sandbox's rows, and then frees it. */
void step_forget(struct sandbox *);

/* Takes the link from a job whose output is a struct driver_link. */
void supervision_begin(struct sandbox *, struct job *);

/* Closes the link, if there is one. Commands that have a caller end with UNAVAILABLE. */
void supervision_end(struct sandbox *, const char *why);

/* Whether the sandbox stops when its main process exits. */
bool supervision_ends_with_main(const SandboxRecord *);
