/*
 * A call that changes a provider, an attachment or a route: plan, store, apply, bind, reply.
 *
 * Changes take turns from planning to applying, so each is planned against what is stored. The
 * reply waits until the change would survive a power cut, and until it binds the open connections
 * of every sandbox that it concerns.
 */
#pragma once

#include "gateway/rpc/rpc.h"
#include "gateway/sandbox/sandbox.h"

/* Lives in the call's arena. */
struct change {
    struct rpc_call *call;
    struct arena *arena;
    const void *request;

    /* For `plan` to fill. With no kind in the row, there is nothing to store or to apply. */
    struct store_change write;
    const void *reply; /* in the arena */
    void *subject;     /* for `apply` and `abandon` */

    const struct change_steps *steps;
    STAILQ_ENTRY(change) entry;
    size_t unbound;
    struct error error;
};

struct change_steps {
    int (*plan)(struct change *, struct error *);
    void (*apply)(struct change *);
    void (*abandon)(struct change *); /* the write has failed; may be NULL */
};

/* Takes the call. */
void change_begin(struct rpc_call *, const void *request, const struct change_steps *);

/* From `apply`: holds the reply until this sandbox's egress, or that of each in a workspace, knows.
 */
void change_bind(struct change *, struct sandbox *);
void change_bind_workspace(struct change *, const char *workspace);

/* Whether a workspace holds no provider, and no change is on its way. */
int change_check_vacant(const char *workspace, struct error *);
