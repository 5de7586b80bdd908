/* One connection from the sandbox, as its requests and their servers know it. */
#pragma once

#include "egress/net/stream.h"
#include "egress/rules/ruling.h"

struct client {
    struct task *task;
    struct stream stream;

    /* Its host is "" for as long as the client talks to the proxy itself. */
    struct subject subject;
    char host[HOST_SIZE];

    bool speaks_http2;
    bool server_speaks_http1; /* so requests need not wait to share a connection */

    /* If it refuses, the connection is kept only to answer with it. It has been logged. */
    struct ruling refusal;

    TAILQ_HEAD(, exchange) exchanges;
    TAILQ_HEAD(, upstream) upstreams;
};
