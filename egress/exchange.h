/*
 * One request and its response, between a client's protocol and a server's.
 *
 * The client's side (front_http1.c, front_http2.c) makes and frees it, fills `request` and
 * `upload`, and drains `download`. The server's side (back_http1.c, back_http2.c) sends `plan` and
 * does the opposite. A refusal is a response like any other, or breaks the one that has begun.
 */
#pragma once

#include "egress/client.h"
#include "egress/rules/judge.h"

enum exchange_stage {
    EXCHANGE_READING, /* the request's head */
    EXCHANGE_HELD,    /* allowed, while more of its body is awaited */
    EXCHANGE_QUEUED,  /* for a connection to its server */
    EXCHANGE_SENT,    /* its head at least */
    EXCHANGE_REFUSED,
};

struct exchange {
    struct client *client;
    struct arena arena;
    enum exchange_stage stage;

    struct head request;
    struct body upload;
    struct url url;
    struct subject subject;
    struct plan plan;

    /* The upload as it came, once a plan has asked for all of it. */
    struct buffer whole_body;
    bool has_whole_body;
    bool is_logged;

    struct head response; /* its status is 0 until it is there */
    struct body download;

    struct upstream *upstream;
    int64_t deadline_ms;
    bool has_body; /* once it is sent */
    unsigned n_retries;

    /* For HTTP/2: each side's stream, and the bytes from it that have not been acknowledged. */
    struct exchange_stream {
        int32_t id;
        size_t owed;
        size_t fields_size;
        bool deferred;
    } front, back;
    bool answered; /* the front has sent the response's head */

    TAILQ_ENTRY(exchange) of_client;
    TAILQ_ENTRY(exchange) of_upstream;
};

struct exchange *exchange_new(struct client *);
void exchange_free(struct exchange *); /* takes NULL */

/* Judges the request once its head is there, and logs that unless its body has a say too. */
void exchange_begin(struct exchange *);

/* Finds it a server when it is ready for one, and keeps its deadline. */
bool exchange_step(struct exchange *);

/* Judges it again under new settings. */
void exchange_review(struct exchange *);

/* Whether `upload` must be whole before any of it goes on, so the front must not hold back. */
bool exchange_is_gathering(const struct exchange *);

/* The back calls this just before it sends the plan. After -1 the exchange has left it. */
int exchange_commit(struct exchange *);

/* The back calls this once `response` is filled. */
void exchange_responded(struct exchange *);

/* Logs the ruling, tells the client, and leaves the server. */
void exchange_refuse(struct exchange *, const struct ruling *);
void exchange_fail(struct exchange *, enum ruling_kind, const char *format, ...) PRINTF(3, 4);

#define EXCHANGE_MAX_RETRIES 8

/*
 * Queues it for another connection, if it has no body and can safely be sent again. `unseen` is for
 * a server that has said that it did nothing with it.
 */
bool exchange_retry(struct exchange *, bool unseen);
