/*
 * A spare is one sandbox of a warm pool, on the event loop: its driver has started it, and its
 * supervisor waits for orders. So nothing has run in it, and it is as yet nobody's. It is no
 * `struct sandbox`, which keeps it out of every list, quota and call.
 *
 * Its row is stored before its driver hears of it, and removed before its driver deletes it, so a
 * crash leaves at worst a leak for recovery/. A claim removes that row and stores the sandbox's in
 * one write. A spare that is found again is only joined, never started, and is kept only if its
 * supervisor has had no orders: a used one cannot come back even if the database forgets a claim.
 *
 * pool.h decides which to have. A pointer is good until the caller returns to the loop.
 */
#pragma once

#include "gateway/lifecycle/lifecycle.h"
#include "gateway/store/collection.h"
#include "nacre/template_records.pb-c.h"

struct spare {
    /* These never change, so a job may read them. */
    struct arena arena;
    const SpareRecord *record;
    struct driver *driver; /* NULL if what is left of it is not for this gateway to delete */
    struct driver_sandbox placement;

    enum {
        SPARE_COMING,
        SPARE_READY,
        SPARE_GOING
    } state;
    bool is_saving;
    struct job *job;
    struct standby standby;
    SandboxRecord authority; /* only that is filled in: a claim need not wait for a key */

    TAILQ_ENTRY(spare) entry;
};

struct spare_events {
    void (*ready)(const struct spare *);
    void (*failed)(const struct spare *, const struct error *); /* it is then discarded */
    void (*gone)(void);
};

/* Blocks: for start-up. */
int spares_load(const struct spare_events *, uint32_t process_limit, struct error *);

/* The rows of all gateways' spares, of SpareRecord; and one of them, or NULL. */
struct records spares_stored(struct arena *);
const SpareRecord *spare_stored(const char *id);

/* This gateway's, oldest first. NULL gives the first. */
struct spare *spare_next(const struct spare *);
struct spare *spare_by_id(const char *id);

/* Whether any gateway's spare has the id, so that what a driver has of it is no leak. */
bool spare_is_known(const char *id);

/* `settings` is as in the record. These two fail only for a template that no longer makes sense. */
int spare_make(const SandboxWorkloadTemplate *, const char *settings, struct error *);

/* Takes up a stored one. */
int spare_adopt(const SpareRecord *, const SandboxWorkloadTemplate *, struct error *);

/* Neither frees it at once. The first also tries again for one that has got stuck going. */
void spare_discard(struct spare *);
void spare_discard_stored(const SpareRecord *);

/* Frees a spare that is ready, and makes it the sandbox of a record that has its id. */
struct sandbox *spare_claim(struct spare *, const SandboxRecord *, const char *owner);
