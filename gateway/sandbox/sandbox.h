/*
 * The sandboxes, all in memory and all on the event loop. Each stands for one stored record.
 *
 * A pointer to a sandbox is good until the caller returns to the loop; to keep one, observe it.
 * lifecycle/ creates them and moves them from phase to phase.
 */
#pragma once

#include "base/log.h"
#include "gateway/driver/drivers.h"
#include "gateway/sandbox/journal.h"
#include "gateway/store/store.h"
#include "nacre/records.pb-c.h"

#define SANDBOX_MAX_COUNT 100000

enum sandbox_news {
    SANDBOX_STATUS,  /* its phase or conditions have changed */
    SANDBOX_SLOW,    /* the driver has begun something that takes time */
    SANDBOX_JOURNAL, /* there is a new entry */
    SANDBOX_FAILED,  /* what was asked of it has failed: see `failure` */
    SANDBOX_MOVED,   /* it is no longer held here */
    SANDBOX_GONE,    /* it is about to be freed, and the observer is no longer attached */
};

/* `notify` may detach its own observer, but no other. */
struct sandbox_observer {
    TAILQ_ENTRY(sandbox_observer) entry;
    struct sandbox *sandbox;
    void (*notify)(struct sandbox_observer *, struct sandbox *, enum sandbox_news);
};

enum sandbox_use {
    USE_CALLS = 1,
    USE_TUNNELS = 2,
    USE_NETWORK = 4,
};

struct use_events {
    void (*began)(struct sandbox *, enum sandbox_use);
    void (*ended)(struct sandbox *, enum sandbox_use, uint64_t ended_ms_ago);
};

struct sandbox {
    /* These never change while it has a job, so that may read them. */
    struct arena arena;
    const char *id;
    const char *name;
    const char *workspace;
    const char *owner;
    struct driver *driver; /* NULL if this gateway no longer runs it */
    struct driver_sandbox placement;

    SandboxRecord *record;
    struct arena record_arena;    /* has the record, once that has been replaced */
    struct arena providers_arena; /* has the spec's list of providers, once that has changed */
    bool recorded;                /* until then it may yet be refused, and is not acknowledged */
    bool awaits_attachment;       /* to its main process, on its first start */
    bool is_mirror;               /* see sandbox_is_held */
    struct journal journal;

    SandboxPhase phase;
    const char *reason; /* one word for the Ready condition */
    int64_t phase_since_ms;
    bool is_asleep;       /* it is Ready, and frozen until it is used */
    struct error failure; /* the last; its code is ERROR_NONE if all is well */
    char *confinement;    /* what is in force, in words; NULL until it has been Ready */
    char *workdir;        /* for a command that names none; likewise */

    struct link *link; /* usable while sandbox_is_running */
    struct lifecycle *lifecycle;
    const struct use_events *use_events; /* NULL unless it may sleep */
    struct egress *egress;               /* NULL until it has tried to use the network */

    TAILQ_HEAD(, sandbox_observer) observers;
    TAILQ_ENTRY(sandbox) entry;
};

/* The record in a stored row. */
SandboxRecord *sandbox_read_row(const struct store_row *, struct arena *, struct error *);

/* Copies the record into a new sandbox, in the order of its serial. Its name and id must be free.
 */
struct sandbox *sandbox_add(const SandboxRecord *, const char *owner);

/* Copies a later record of the same sandbox over its own. It must have no job and no link. */
void sandbox_replace_record(struct sandbox *, const SandboxRecord *);

/* Tells the observers, and frees it. */
void sandbox_remove(struct sandbox *);

struct sandbox *sandbox_by_id(const char *id);
struct sandbox *sandbox_by_name(const char *workspace, const char *name);
size_t sandbox_count(void);
size_t sandbox_count_of_owner(const char *owner);

/*
 * Whether this gateway runs its lifecycle, its timers and its link, and may write its record. If
 * not, another on the same database does, and this is a mirror: its record and phase follow the
 * holder's. That may change at any turn of the loop.
 */
bool sandbox_is_held(const struct sandbox *);

/* The same, as UNAVAILABLE: for a call that has waited since it was sent here. */
int sandbox_check_held(const struct sandbox *, struct error *);

/* Whether it has processes, frozen or not: it is Ready, Suspending or Suspended. */
bool sandbox_is_running(const struct sandbox *);

/* Oldest first. NULL gives the first. */
struct sandbox *sandbox_next(const struct sandbox *);

/* A number above that of every sandbox there is or, while the clock runs forward, has been. */
uint64_t sandbox_next_serial(void);

void sandbox_observe(struct sandbox *, struct sandbox_observer *);
void sandbox_unobserve(struct sandbox_observer *); /* takes one that is not attached */
void sandbox_announce(struct sandbox *, enum sandbox_news);

/*
 * A use wakes a sandbox and keeps it awake, but does not resume one. Uses of a kind are not
 * counted: one end stands for all. Both take a sandbox in any phase.
 */
void sandbox_begin_use(struct sandbox *, enum sandbox_use);
void sandbox_end_use(struct sandbox *, enum sandbox_use, uint64_t ended_ms_ago);

/* `reason` is a constant. */
void sandbox_set_phase(struct sandbox *, SandboxPhase, const char *reason);

/* Adds to the journal, and tells the observers. */
void sandbox_note(struct sandbox *, const SandboxStreamEvent *);
void sandbox_note_event(struct sandbox *, const char *reason, const char *message);
void sandbox_log(struct sandbox *, enum log_level, const char *format, ...) PRINTF(3, 4);

/* Its row, with that record. In a shared database the row has its phase too, for the mirrors. */
struct store_row sandbox_row(const struct sandbox *, const SandboxRecord *, struct arena *);

/* The change that stores the record as it is now, under a new resource version. A mirror's fails.
 */
struct store_change sandbox_store_change(struct sandbox *, struct arena *);

/* "Ready", "Stopped" and so on. */
const char *sandbox_phase_name(SandboxPhase);
