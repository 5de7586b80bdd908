#include "gateway/access/issuer.h"

#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "gateway/loop.h"
#include "oidc/discovery.h"
#include "oidc/jwt.h"

struct waiter {
    STAILQ_ENTRY(waiter) entry;
    size_t request_size;
    void (*done)(void *context, const struct error *);
    void *context;
};

/* It serves the calls that came before it began: a later one may have a later key. */
struct fetch {
    size_t n_served;
    struct keyset keys;
    struct error error;
};

static struct {
    const struct oidc_config *config;
    struct keyset keys;
    int64_t stale_ms;
    struct error failure; /* of the last fetch */

    STAILQ_HEAD(, waiter) waiters;
    size_t n_waiting;
    size_t waiting_bytes;
    struct timer *timer;
    bool is_fetching; /* or about to */
    int64_t next_fetch_ms;
} issuer;

static void schedule_fetch(void);

static void
run_fetch(void *context)
{
    struct fetch *fetch = context;
    struct error *error = &fetch->error;
    json_auto_t *description = discovery_fetch(issuer.config->issuer, error);
    const char *url = description ? discovery_endpoint(description, "jwks_uri", error) : NULL;
    json_auto_t *document = url == NULL ? NULL : discovery_get(url, error);

    if (document == NULL || keyset_read(&fetch->keys, document, error) < 0) {
        error_wrap(error, "cannot get the keys of the issuer %s", issuer.config->issuer);
        error->code = ERROR_UNAVAILABLE;
    }
}

static void
fetched(void *context)
{
    cleanup_free struct fetch *fetch = context;

    if (fetch->keys.count > 0) {
        log_debug("the issuer has %zu keys", fetch->keys.count);
        keyset_free(&issuer.keys);
        issuer.keys = fetch->keys;
        issuer.stale_ms = clock_steady_ms() + (int64_t)issuer.config->jwks_ttl_seconds * 1000;
        issuer.failure.code = ERROR_NONE;
    } else {
        log_warn("%s", fetch->error.message);
        issuer.failure = fetch->error;
    }

    for (size_t i = 0; i < fetch->n_served; i++) {
        cleanup_free struct waiter *waiter = STAILQ_FIRST(&issuer.waiters);

        STAILQ_REMOVE_HEAD(&issuer.waiters, entry);
        issuer.n_waiting--;
        issuer.waiting_bytes -= waiter->request_size;
        waiter->done(waiter->context, NULL);
    }

    issuer.is_fetching = false;
    if (issuer.n_waiting > 0)
        schedule_fetch();
}

static void
start_fetch(UNUSED void *context)
{
    struct fetch *fetch = xcalloc(1, sizeof(*fetch));

    fetch->n_served = issuer.n_waiting;
    issuer.next_fetch_ms = clock_steady_ms() + ISSUER_MIN_INTERVAL_MS;
    loop_work(run_fetch, fetched, fetch);
}

static void
schedule_fetch(void)
{
    int64_t wait_ms = issuer.next_fetch_ms - clock_steady_ms();

    if (!issuer.is_fetching)
        timer_start(issuer.timer, (uint64_t)MAX(wait_ms, 0));
    issuer.is_fetching = true;
}

void
issuer_open(const struct oidc_config *config)
{
    issuer.config = config;
    issuer.timer = timer_new(start_fetch, NULL);
    STAILQ_INIT(&issuer.waiters);
    schedule_fetch();
}

void
issuer_await_keys(const char *token, size_t request_size,
                  void (*done)(void *context, const struct error *), void *context)
{
    static const struct error crowded = {
        .code = ERROR_UNAVAILABLE,
        .message = "too many calls are waiting for the issuer's keys; try again",
    };
    cleanup_arena struct arena arena = { 0 };
    const char *id = jwt_key_id(token, &arena);

    if (id == NULL || (keyset_has(&issuer.keys, id) && clock_steady_ms() < issuer.stale_ms)) {
        done(context, NULL);
        return;
    }
    if (issuer.n_waiting == ISSUER_MAX_WAITING ||
        issuer.waiting_bytes + request_size > ISSUER_MAX_WAITING_BYTES) {
        done(context, &crowded);
        return;
    }

    struct waiter *waiter = xmalloc(sizeof(*waiter));
    *waiter = (struct waiter){ .request_size = request_size, .done = done, .context = context };
    STAILQ_INSERT_TAIL(&issuer.waiters, waiter, entry);
    issuer.n_waiting++;
    issuer.waiting_bytes += request_size;
    schedule_fetch();
}

const struct keyset *
issuer_keys(struct error *error)
{
    if (issuer.failure.code == ERROR_NONE || clock_steady_ms() < issuer.stale_ms)
        return &issuer.keys;

    *error = issuer.failure;
    return NULL;
}
