/*
 * Reaching a server: resolve its name once, judge each address, and dial one that was judged,
 * directly or through the operator's proxy.
 */
#pragma once

#include "egress/net/proxy.h"
#include "egress/net/stream.h"
#include "egress/rules/ruling.h"
#include "http/http1.h"

enum dial_stage {
    DIAL_RESOLVING,
    DIAL_JUDGED, /* some address is allowed; it stays here while `held` */
    DIAL_CONNECTING,
    DIAL_ASKING_PROXY,
    DIAL_CONNECTED,
    DIAL_FAILED, /* see `failure` */
};

struct dial {
    /* The owner sets these, and zeroes the rest. */
    struct task *task;
    struct policy_connection connection;
    bool trusted; /* the operator chose the server: any address will do */
    bool plain;   /* for HTTP without TLS */
    bool held;

    enum dial_stage stage;
    struct stream stream;
    struct ruling failure;

    const struct proxy *proxy;
    bool proxy_takes_requests; /* rather than a CONNECT: they go to it in absolute form */

    struct lookup *server;
    struct lookup *hop;  /* the proxy's addresses */
    size_t server_index; /* with no address, 0 stands for the name, which a proxy resolves */
    size_t hop_index;
    int64_t deadline_ms;
    struct http1_reader reader;
};

/* Does what can be done now, and says whether that was anything. */
bool dial_step(struct dial *);

/* Judges the address in use again, and fails the dial if it is no longer allowed. */
void dial_review(struct dial *);

void dial_close(struct dial *);
