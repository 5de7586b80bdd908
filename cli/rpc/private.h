/* What connection.c and call.c know of each other. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "cli/rpc/call.h"

struct connection {
    struct endpoint endpoint;
    struct tls *tls;
    nghttp2_session *session;
    struct buffer output; /* frames that TLS has not taken yet */
    LIST_HEAD(, call) calls;
    bool news; /* a call has changed since connection_wait last returned */

    const char *(*get_bearer)(void *context, struct error *); /* or NULL */
    void *bearer_context;

    int64_t heard_ms;
    int64_t pinged_ms; /* 0 unless a ping awaits a sign of life */
    struct error failure;
};

/* Sets the callbacks through which nghttp2 delivers to calls. */
void calls_set_callbacks(nghttp2_session_callbacks *);

/* Ends the calls that are overdue, and returns the next deadline or INT64_MAX. */
int64_t calls_expire(struct connection *, int64_t now_ms);

/* Ends every call with the connection's failure. */
void calls_fail(struct connection *);
