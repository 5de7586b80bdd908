#include "gateway/tunnel/session.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/table.h"
#include "base/text.h"

#define LIFETIME_MS (INT64_C(24) * 60 * 60 * 1000)

/* More than there can be streams, so that one session is always without any. */
#define MAX_SESSIONS 1024

static const struct {
    size_t most;
    const char *name;
} kinds[] = {
    [TUNNEL_TCP] = { 512, "forwarded connections" },
    [TUNNEL_SSH] = { 64, "SSH connections" },
    [TUNNEL_SERVICE] = { 256, "requests to its services open" },
};

/* One sandbox's sessions, the oldest first. */
struct roster {
    struct sandbox_observer observer;
    TAILQ_HEAD(, session) sessions;
    size_t n_sessions;
    struct session tokenless; /* in no list or table */
    size_t n_tunnels[TUNNEL_KINDS];
};

static struct table by_token;
static struct table rosters; /* by the sandbox's id */

static void
cut_tunnels(struct session *session, const struct error *why)
{
    for (struct tunnel *tunnel; (tunnel = TAILQ_FIRST(&session->tunnels)) != NULL;)
        tunnel->cut(tunnel, why);
}

static void
session_end(struct session *session, const struct error *why)
{
    cut_tunnels(session, why);
    table_remove(&by_token, session->token);
    TAILQ_REMOVE(&session->roster->sessions, session, entry);
    session->roster->n_sessions--;
    free(session);
}

void
session_revoke(struct session *session)
{
    struct error why;

    error_set(&why, ERROR_UNAUTHENTICATED, "the session was revoked");
    session_end(session, &why);
}

static void
sandbox_changed(struct sandbox_observer *observer, struct sandbox *sandbox, enum sandbox_news news)
{
    struct roster *roster = CONTAINER_OF(observer, struct roster, observer);
    struct session *session, *next;
    struct error why;

    if (news != SANDBOX_GONE && sandbox_is_running(sandbox))
        return;

    error_set(&why, ERROR_UNAVAILABLE, "sandbox \"%s\" is no longer ready: it is in phase %s",
              sandbox->name, sandbox_phase_name(sandbox->phase));
    TAILQ_FOREACH_SAFE(session, &roster->sessions, entry, next)
        session_end(session, &why);
    cut_tunnels(&roster->tokenless, &why);

    sandbox_unobserve(observer);
    free(table_remove(&rosters, sandbox->id));
}

static struct roster *
roster_of(struct sandbox *sandbox)
{
    struct roster *roster = table_get(&rosters, sandbox->id);

    if (roster == NULL) {
        roster = xcalloc(1, sizeof(*roster));
        roster->observer.notify = sandbox_changed;
        TAILQ_INIT(&roster->sessions);
        roster->tokenless = (struct session){ .sandbox = sandbox, .roster = roster };
        TAILQ_INIT(&roster->tokenless.tunnels);
        sandbox_observe(sandbox, &roster->observer);
        table_put(&rosters, sandbox->id, roster);
    }
    return roster;
}

static void
revoke_oldest_unused(struct roster *roster)
{
    struct session *session;

    TAILQ_FOREACH(session, &roster->sessions, entry) {
        if (TAILQ_EMPTY(&session->tunnels)) {
            session_revoke(session);
            return;
        }
    }
}

struct session *
session_create(struct sandbox *sandbox)
{
    struct roster *roster = roster_of(sandbox);
    struct session *session = xmalloc(sizeof(*session));
    uint8_t secret[SESSION_TOKEN_BYTES];

    if (roster->n_sessions >= MAX_SESSIONS)
        revoke_oldest_unused(roster);

    *session = (struct session){
        .sandbox = sandbox,
        .expiry_ms = clock_wall_ms() + LIFETIME_MS,
        .roster = roster,
    };
    random_bytes(secret, sizeof(secret));
    text_hex(session->token, secret, sizeof(secret));
    TAILQ_INIT(&session->tunnels);

    /* So that any gateway can tell where to revoke it. */
    memcpy(session->token, store_gateway(), strlen(store_gateway()));

    TAILQ_INSERT_TAIL(&roster->sessions, session, entry);
    roster->n_sessions++;
    table_put(&by_token, session->token, session);
    return session;
}

struct session *
session_find(const char *token)
{
    return table_get(&by_token, token);
}

static int
join(struct session *session, struct tunnel *tunnel, struct error *error)
{
    size_t *count = &session->roster->n_tunnels[tunnel->kind];

    if (*count >= kinds[tunnel->kind].most)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "sandbox \"%s\" has %zu %s, which is the limit", session->sandbox->name,
                         *count, kinds[tunnel->kind].name);

    ++*count;
    sandbox_begin_use(session->sandbox, USE_TUNNELS);
    tunnel->session = session;
    TAILQ_INSERT_TAIL(&session->tunnels, tunnel, entry);
    return 0;
}

int
session_join(const char *token, const struct sandbox *sandbox, struct tunnel *tunnel,
             struct error *error)
{
    struct session *session = session_find(token);

    if (session == NULL || session->sandbox != sandbox || clock_wall_ms() > session->expiry_ms)
        return error_set(error, ERROR_UNAUTHENTICATED,
                         "the token is not that of a current session of sandbox \"%s\"; get one "
                         "from CreateSshSession",
                         sandbox->name);
    return join(session, tunnel, error);
}

int
session_join_without_token(struct sandbox *sandbox, struct tunnel *tunnel, struct error *error)
{
    return join(&roster_of(sandbox)->tokenless, tunnel, error);
}

void
session_leave(struct tunnel *tunnel)
{
    struct session *session = take_pointer(&tunnel->session);

    if (session == NULL)
        return;

    size_t *counts = session->roster->n_tunnels;
    TAILQ_REMOVE(&session->tunnels, tunnel, entry);
    counts[tunnel->kind]--;
    if (counts[TUNNEL_TCP] + counts[TUNNEL_SSH] + counts[TUNNEL_SERVICE] == 0)
        sandbox_end_use(session->sandbox, USE_TUNNELS, 0);
}
