/*
 * A call that changes a provider, an attachment or a route: plan, store, apply, bind, reply.
 *
 * Changes take turns from planning to applying, so each is planned against what is stored. The
 * reply waits until the change would survive a power cut, and until it binds the open connections
 * of every sandbox that it concerns.
 */
#pragma once

#include "gateway/provider/provider.h"
#include "gateway/rpc/rpc.h"
#include "gateway/sandbox/sandbox.h"

/* Lives in the call's arena. */
struct change {
    struct rpc_call *call; /* NULL for one of the gateway's own, which has an owner */
    void *owner;
    struct arena *arena;
    const void *request;

    /* For `plan` to fill. With no kind in the row, there is nothing to store or to apply. */
    struct store_change write;
    const void *reply; /* in the arena */
    void *subject;     /* for `apply` and `abandon` */

    const struct change_steps *steps;
    STAILQ_ENTRY(change) entry;
    size_t unbound;
    bool is_stored;
    struct error error;
};

struct change_steps {
    int (*plan)(struct change *, struct error *);
    void (*apply)(struct change *);
    void (*abandon)(struct change *);                      /* the write has failed; may be NULL */
    void (*finish)(struct change *, const struct error *); /* in place of a reply, with no call */
};

/* Takes the call. */
void change_begin(struct rpc_call *, const void *request, const struct change_steps *);

/* For a change with no call, which must last until `finish`. */
void change_queue(struct change *, const struct change_steps *);

/* From `plan`: stores a sealed provider, or a stored one's draft with a refresh set or removed. */
void change_put(struct change *, struct provider *);
int change_put_refresh(struct change *, const Provider *draft, const char *key,
                       const RefreshState *, struct error *);

/* The `apply` and the `abandon` that go with those. */
void change_install(struct change *);
void change_discard(struct change *);

/* From `apply`: holds the reply until this sandbox's egress, or that of each in a workspace, knows.
 */
void change_bind(struct change *, struct sandbox *);
void change_bind_workspace(struct change *, const char *workspace);
void change_bind_users(struct change *); /* of the provider that it writes */

/* For a change that is stored another way: set `unbound` to 1, bind, and then call this to reply.
 */
void change_conclude(struct change *);

/* Whether a workspace holds no provider, and no change is on its way. */
int change_check_vacant(const char *workspace, struct error *);
