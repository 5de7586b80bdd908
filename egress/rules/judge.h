/* What the settings in force make of a connection or a request. No I/O, and nothing is logged. */
#pragma once

#include "egress/rules/ruling.h"
#include "http/message.h"

enum treatment {
    TREAT_UNTOUCHED, /* the bytes pass as they are */
    TREAT_OPEN_HTTP, /* HTTP is read, for its placeholders; anything else passes */
    TREAT_ONLY_HTTP, /* HTTP is read, and nothing else passes */
};

int judge_connection(const struct policy_connection *, enum treatment *, struct ruling *);

/* Whether bytes that already pass unread may go on doing so. */
int judge_tunnel(const struct policy_connection *, struct ruling *);

/* What to send for a request, and where. It holds secrets. */
struct plan {
    struct arena arena;
    struct head head; /* points into the request too */

    bool secure;
    const char *host;
    uint16_t port;

    bool is_inference; /* so the operator chose the server, and not the sandbox */
    bool has_secret;
    bool reads_messages; /* of the WebSocket that it opens */

    /* If the limit is not 0, the plan is not final until it has been made with the whole body. */
    size_t body_limit;
    const char *limit_advice;
    bool judges_body;  /* so without it, the request is not yet allowed */
    struct slice body; /* to send in its place */
};

/* Asks for the whole body. One that is larger than `limit` is refused, with that lasting advice. */
void plan_await_body(struct plan *, size_t limit, const char *advice);

/*
 * Replaces the plan. `connection` has the host and port of `url`. `body` is NULL until a plan has
 * asked for it, and then it is whole and outlives the plan.
 */
int judge_request(const struct policy_connection *, const struct url *, const struct head *request,
                  const struct slice *body, struct plan *, struct ruling *);

/* The same for a client's message on a WebSocket. The plan starts zeroed, and has no head. */
int judge_message(const struct policy_connection *, const struct url *, bool is_binary,
                  const struct slice *message, struct plan *, struct ruling *);

/* HOST:PORT, with brackets for IPv6, and without the port if it is `usual_port`. */
char *authority_format(struct arena *, const char *host, uint16_t port, uint16_t usual_port);
