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
};

/* Replaces the plan. `connection` has the host and port of `url`. */
int judge_request(const struct policy_connection *, const struct url *, const struct head *request,
                  struct plan *, struct ruling *);

/* HOST:PORT, with brackets for IPv6, and without the port if it is `usual_port`. */
char *authority_format(struct arena *, const char *host, uint16_t port, uint16_t usual_port);
