/* HTTP from the sandbox: requests become exchanges, and their responses go back. */
#pragma once

#include "egress/exchange.h"
#include "http/http1.h"

enum front_result {
    FRONT_WAITING,
    FRONT_CHANGED,
    FRONT_CONNECT,  /* the client has asked for a tunnel, and its destination is filled in */
    FRONT_UPGRADED, /* the exchange's upstream carries another protocol from here on */
    FRONT_ENDED,    /* what has been written is all */
    FRONT_BROKEN,   /* the same, and it is not whole */
};

/* It starts zeroed. */
struct front_http1 {
    struct exchange *exchange;
    struct http1_reader reader;
    bool chunking;
    bool closing;
    bool download_sent;
};

enum front_result front_http1_step(struct front_http1 *, struct client *);

/* Answers a CONNECT. */
void front_http1_answer_connect(struct client *, const struct ruling *refusal);

/* Closing does not free the exchanges, and takes NULL. */
struct nghttp2_session *front_http2_open(struct client *);
enum front_result front_http2_step(struct nghttp2_session *, struct client *);
void front_http2_close(struct nghttp2_session *);
