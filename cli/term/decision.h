/* A decision on a command or a draft, from the key to the gateway's answer. */
#pragma once

#include "cli/rpc/call.h"
#include "cli/term/overview.h"

/* A zeroed one is not under way. */
struct decision {
    struct arena arena;
    struct call *call; /* NULL unless it is under way */
    bool approves;

    /* The item may have gone by the time of the answer. */
    enum item_kind kind;
    const char *sandbox_id;
    const char *id;
    const char *subject;
};

void decision_send(struct decision *, struct connection *, const struct item *, bool approves);

/* If the answer is in, gives notice of it, and takes out the item that was decided. */
void decision_poll(struct decision *, struct overview *);

void decision_free(struct decision *);
