/*
 * Sessions: the tokens that ForwardTcp asks for, and the streams that are open under each.
 *
 * A session belongs to one Ready sandbox. It ends with its streams when it is revoked, or when the
 * sandbox stops being Ready. Sessions are not stored: clients make one for each use.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

#define SESSION_TOKEN_BYTES 32

enum tunnel_kind {
    TUNNEL_TCP,
    TUNNEL_SSH,
    TUNNEL_SERVICE,
    TUNNEL_KINDS
};

/* Its owner embeds it, and sets the first two. */
struct tunnel {
    enum tunnel_kind kind;

    /* The session is over. This must call session_leave. */
    void (*cut)(struct tunnel *, const struct error *why);

    struct session *session;
    TAILQ_ENTRY(tunnel) entry;
};

struct session {
    char token[2 * SESSION_TOKEN_BYTES + 1];
    struct sandbox *sandbox;
    int64_t expiry_ms; /* after this it takes no new stream */

    struct roster *roster;
    TAILQ_HEAD(, tunnel) tunnels;
    TAILQ_ENTRY(session) entry;
};

/* The sandbox is Ready. If it has too many sessions, the oldest with no stream makes room. */
struct session *session_create(struct sandbox *);

/* NULL if there is none. Good until the caller returns to the loop. */
struct session *session_find(const char *token);

void session_revoke(struct session *);

/* Fails unless the token is good for the sandbox now, and that has room for the stream. */
int session_join(const char *token, const struct sandbox *, struct tunnel *, struct error *);

/* The same for a stream that has been let in by other means. The sandbox is Ready. */
int session_join_without_token(struct sandbox *, struct tunnel *, struct error *);

/* Takes a tunnel that has not joined. */
void session_leave(struct tunnel *);
