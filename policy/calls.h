/*
 * What a body or a WebSocket message asks its server to do. One that cannot be read, or that could
 * be read in two ways, is an error, which quotes no argument or variable.
 */
#pragma once

#include "policy/decide.h"
#include "policy/protocol.h"

#define CALLS_MAX_BATCH 1024
#define CALLS_MAX_NAME_LENGTH 1024

struct call {
    const char *method; /* or the type of a GraphQL operation */
    const char *name;   /* of the tool or the operation; or "" */
    struct strings fields;

    /* If not NULL, it is all that is known: the hash or id of a query that the server keeps. */
    const char *persisted;
};

/* It starts zeroed but for the arena. No calls is MCP's stream, a reply, or a ping and the like. */
struct calls {
    struct arena *arena;
    struct call *items;
    size_t count;
    bool is_batch;
    bool is_greeting; /* connection_init, in which a GraphQL client signs in */
};

/* `protocol` is one that reads bodies, or PROTOCOL_WEBSOCKET for a message of GraphQL. */
int calls_read(enum protocol, const char *method, const struct target *,
               const struct policy_content *, struct calls *, struct error *);

/* Whether some server would find a GraphQL request in the URL's query. */
bool calls_url_may_hold_graphql(const struct target *);
