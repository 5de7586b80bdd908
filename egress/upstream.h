/* A client's connections to servers. No two clients share one. */
#pragma once

#include "egress/dial.h"
#include "egress/exchange.h"
#include "egress/net/tls.h"

enum upstream_stage {
    UPSTREAM_DIALLING,
    UPSTREAM_HANDSHAKING,
    UPSTREAM_RAW, /* connected, for a tunnel or for whatever the client turns out to speak */
    UPSTREAM_HTTP1,
    UPSTREAM_HTTP2,
    UPSTREAM_CLOSED, /* see dial.failure */
};

struct upstream {
    struct client *client;
    char host[HOST_SIZE];
    struct dial dial;

    enum upstream_stage stage;
    bool secure;
    bool reserved; /* the session has it: it takes no requests, and is not freed when closed */
    enum tls_offer offer;
    int64_t deadline_ms; /* of the handshake, or of idleness */

    TAILQ_HEAD(, exchange) exchanges;
    size_t n_exchanges;
    bool used;    /* it has answered before */
    bool retired; /* it takes no more requests */

    struct http1_reader reader;
    bool chunking;
    bool upload_sent;
    struct nghttp2_session *http2;

    TAILQ_ENTRY(upstream) of_client;
};

/* A reserved connection to the client's own destination. */
struct upstream *upstream_reserve(struct client *, bool held);

/* Lets requests use a reserved one, which has not been written to. */
void upstream_release(struct upstream *, bool secure);

/* Gives the exchange a connection to its plan's server, or takes it away; it may have none. */
void upstream_join(struct exchange *);
void upstream_leave(struct exchange *);

/* Moves all of a client's connections on, and frees those that are done. */
bool upstreams_step(struct client *);

/* Closes it, and fails or retries its exchanges. */
void upstream_fail(struct upstream *, const char *why);

void upstream_free(struct upstream *);
