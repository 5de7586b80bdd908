/* What the files of this folder share. Each step says whether it changed anything. */
#pragma once

#include "egress/front.h"
#include "egress/messages.h"
#include "egress/net/tunnel.h"
#include "egress/upstream.h"

enum stage {
    STAGE_REACHING,    /* the destination is being resolved, and perhaps dialled */
    STAGE_LISTENING,   /* for the first bytes, which say what the client speaks */
    STAGE_HANDSHAKING, /* with the client; then it is listened to again */
    STAGE_HTTP1,
    STAGE_HTTP2,
    STAGE_SECURING, /* the connection to the server, for a tunnel inside TLS */
    STAGE_TUNNEL,
    STAGE_CLOSING,
    STAGE_DONE,
};

struct session {
    struct client client;
    struct arena arena;
    enum stage stage;
    int64_t deadline_ms;
    int64_t guess_deadline_ms; /* 0 until the client has said something */
    void (*ended)(void);

    bool owes_connect_answer;
    enum treatment treatment;
    struct upstream *server; /* reserved; or NULL */

    struct front_http1 http1;
    struct nghttp2_session *http2;
    struct tunnel tunnel;
    struct messages *messages; /* if the tunnel is a WebSocket that is read */

    TAILQ_ENTRY(session) entry;
};

/* opening.c: from a known destination until it is clear what the client speaks. */
void opening_reach(struct session *);
bool opening_step_reaching(struct session *);
bool opening_step_listening(struct session *);
bool opening_step_handshaking(struct session *);
bool opening_step_securing(struct session *);
void opening_start_tunnel(struct session *, struct upstream *server);

/* Holds a session on which nothing has passed yet to new settings. */
void opening_review(struct session *);

/* ending.c: the ways out. Each drops the session's servers and requests, and none frees it. */
void session_drop_servers(struct session *);
void session_finish(struct session *, bool whole);

/* With a reset, so that the client cannot take this for the end that a server meant. */
void session_abandon(struct session *);

/* Before any request has been read. A client that dialled a host is told in its own protocol. */
void session_refuse(struct session *, const struct ruling *);

/* For a client that cannot be told: only the log says why. */
void session_refuse_and_close(struct session *, enum ruling_kind, const char *why);

bool session_step_closing(struct session *);

/* Whether a client that was refused, or has stopped sending, has had its time. */
bool session_has_overstayed(struct session *, bool changed);
