/*
 * One request and its response. Each is put to the gateway, and gets a connection of its own to its
 * service: so no request is routed, or let in, on the strength of an earlier one.
 */
#pragma once

#include "egress/net/stream.h"
#include "http/http1.h"
#include "ingress/request.h"
#include "nacre/ingress.pb-c.h"

enum exchange_stage {
    EXCHANGE_READING, /* the request's head */
    EXCHANGE_ASKING,  /* the gateway */
    EXCHANGE_RELAYING,

    /* From here on, it is for the connection to act. */
    EXCHANGE_UPGRADED, /* `server` carries a WebSocket */
    EXCHANGE_DONE,     /* and another may follow */
    EXCHANGE_LAST,     /* what has been written is all */
    EXCHANGE_BROKEN,   /* the same, and it is not whole */
    EXCHANGE_CUT,      /* nothing more may reach the caller */
};

/* A message on its way through. */
struct passage {
    struct head head;
    struct http1_reader reader;
    struct body body;
    bool is_sent;
};

struct exchange {
    enum exchange_stage stage;
    struct task *task;
    struct stream *client;
    struct stream server;

    struct arena arena;
    uint64_t number;             /* 0 until the gateway has been asked */
    struct site outside, inside; /* once it has been granted */
    struct passage request;
    struct passage response; /* its status is 0 until the caller has been sent a head */
};

struct exchange *exchange_new(struct task *, struct stream *client);
void exchange_free(struct exchange *); /* takes NULL */

/* Does the server's I/O but not the client's, and says whether anything changed. */
bool exchange_step(struct exchange *);

/* Tells the caller why, or breaks the response that has begun. */
void exchange_fail(struct exchange *, unsigned status, const char *reason);

/* The gateway's answers, to a request that may be over. The socket is taken, and may be -1. */
void exchange_granted(uint64_t number, const Ingress__Grant *, int fd);
void exchange_refused(uint64_t number, const Ingress__Refusal *);
