/* For other calls that change a sandbox's policy, and so must take turns with UpdateConfig. */
#pragma once

#include "gateway/policy/change.h"
#include "gateway/rpc/rpc.h"

/* What it points to is in the call's arena. */
struct update_plan {
    struct sandbox *sandbox; /* NULL for a global change */
    struct change change;
    const char *setting_key; /* NULL or "" for a change of policy */

    /* If `stored` is set, the row is written along with the change, and it is told how that went.
     */
    struct store_change row;
    void (*stored)(const char *sandbox_id, bool is_written);

    const void *reply; /* goes with a row, in place of UpdateConfig's */
};

typedef int update_planner(struct rpc_call *, const void *request, struct update_plan *,
                           struct error *);

/* Takes the call. The planner runs when it is its turn. */
void update_enqueue(struct rpc_call *, const void *request, update_planner *);
