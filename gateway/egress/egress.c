#include "gateway/egress/egress.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "gateway/child.h"
#include "gateway/egress/configure.h"
#include "gateway/egress/decisions.h"
#include "gateway/egress/lookups.h"
#include "gateway/egress/operator.h"
#include "gateway/egress/targets.h"
#include "gateway/loop.h"
#include "gateway/peer.h"
#include "gateway/policy/drafting.h"
#include "gateway/policy/effective.h"
#include "gateway/sandbox/terms.h"

#define MAX_MESSAGE (64 * KIB)
#define CONFIGURE_TIMEOUT_MS 10000

/* Each connection holds one of our descriptors until the process has read it. */
#define MAX_HELD_CONNECTIONS 1024
#define MAX_CONNECTION_SIZE (32 * KIB)

/* The pause after a failure doubles each time, until things have gone well for a while. */
#define FIRST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 5000
#define FORGIVEN_AFTER_MS 30000

struct connection {
    STAILQ_ENTRY(connection) entry;
    struct arena arena;
    Egress__Connection *message;
    struct frame_fds fds;
};

struct refresh {
    STAILQ_ENTRY(refresh) entry;
    uint64_t revision;
    egress_refreshed *done;
    void *context;
    struct error error;
};

struct egress {
    struct sandbox *sandbox;
    struct lookups lookups;
    struct targets targets;

    /* The revision rises with each change. The others are where it has got to, or 0. */
    uint64_t revision;
    uint64_t targeted;
    uint64_t sent;
    STAILQ_HEAD(, refresh) refreshes;
    struct timer *patience; /* runs while a Configure is unanswered */

    STAILQ_HEAD(, connection) waiting;
    size_t n_waiting;

    /* NULL while none runs. */
    struct child *process;
    struct peer *peer;
    uint64_t n_handed_over;
    uint32_t linger_ms; /* after its last connection */

    struct timer *pause;
    bool pausing;
    uint64_t pause_ms;
    int64_t failed_ms;
};

static void advance(struct egress *);

static void
call_back(void *context)
{
    cleanup_free struct refresh *refresh = context;

    refresh->done(refresh->context, refresh->error.code == ERROR_NONE ? NULL : &refresh->error);
}

static void
finish_refreshes(struct egress *egress, uint64_t revision, const struct error *error)
{
    struct refresh *refresh;

    while ((refresh = STAILQ_FIRST(&egress->refreshes)) != NULL && refresh->revision <= revision) {
        STAILQ_REMOVE_HEAD(&egress->refreshes, entry);
        if (error != NULL)
            refresh->error = *error;
        loop_post(call_back, refresh);
    }
}

static void
drop_first_waiting(struct egress *egress)
{
    cleanup_free struct connection *connection = STAILQ_FIRST(&egress->waiting);

    STAILQ_REMOVE_HEAD(&egress->waiting, entry);
    egress->n_waiting--;
    frame_fds_close(&connection->fds);
    arena_free(&connection->arena);
}

/* With no connection left, every change binds them all, unless the change was itself refused. */
static void
stop(struct egress *egress, const struct error *refusal)
{
    while (egress->n_waiting > 0)
        drop_first_waiting(egress);

    peer_close(take_pointer(&egress->peer));
    child_end(take_pointer(&egress->process));
    timer_stop(egress->patience);
    finish_refreshes(egress, UINT64_MAX, refusal);

    targets_forget(&egress->targets);
    lookups_forget(&egress->lookups);
    egress->targeted = egress->sent = egress->n_handed_over = 0;
}

static void
fail(struct egress *egress, const struct error *error, bool is_refusal)
{
    int64_t now_ms = clock_steady_ms();

    stop(egress, is_refusal ? error : NULL);
    sandbox_end_use(egress->sandbox, USE_NETWORK, 0);
    if (now_ms - egress->failed_ms > FORGIVEN_AFTER_MS)
        egress->pause_ms = 0;
    egress->pause_ms = MIN(MAX(2 * egress->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    egress->failed_ms = now_ms;
    egress->pausing = true;
    timer_start(egress->pause, egress->pause_ms);

    sandbox_log(egress->sandbox, LOG_LEVEL_ERROR, "its connections were closed: %s",
                error->message);
}

static void
pause_ended(void *context)
{
    struct egress *egress = context;

    egress->pausing = false;
    advance(egress);
}

static void
process_lost(void *context, const struct error *cause)
{
    struct error error = *cause;

    error_wrap(&error, "nacre-egress was lost");
    fail(context, &error, false);
}

static void
patience_ended(void *context)
{
    struct error error;

    error_set(&error, ERROR_DEADLINE_EXCEEDED, "nacre-egress does not answer");
    fail(context, &error, false);
}

static void
hear_configured(struct egress *egress, const Egress__Configured *answer)
{
    struct error error;

    if (!text_empty(answer->error)) {
        error_set(&error, ERROR_FAILED_PRECONDITION, "nacre-egress: %s", answer->error);
        fail(egress, &error, true);
        return;
    }

    if (answer->revision == egress->sent)
        timer_stop(egress->patience);
    finish_refreshes(egress, MIN(answer->revision, egress->sent), NULL);
}

static void
hear_idle(struct egress *egress, const Egress__Idle *idle)
{
    if (egress->n_waiting == 0 && idle->connections == egress->n_handed_over) {
        stop(egress, NULL);
        sandbox_end_use(egress->sandbox, USE_NETWORK, egress->linger_ms);
    }
}

static void
hear_decision(struct sandbox *sandbox, const Egress__Decision *decision)
{
    decisions_log(sandbox, decision);
    drafting_hear(sandbox, decision);
}

static void
hear_traffic(struct sandbox *sandbox, bool is_quiet)
{
    if (is_quiet)
        sandbox_end_use(sandbox, USE_NETWORK, terms_of(sandbox->record)->idle_sleep_ms);
    else
        sandbox_begin_use(sandbox, USE_NETWORK);
}

static void
received(void *context, const void *message, UNUSED struct frame_fds *fds)
{
    struct egress *egress = context;
    const Egress__Up *up = message;

    if (up->body_case == EGRESS__UP__BODY_DECISION)
        hear_decision(egress->sandbox, up->decision);
    else if (up->body_case == EGRESS__UP__BODY_CONFIGURED)
        hear_configured(egress, up->configured);
    else if (up->body_case == EGRESS__UP__BODY_IDLE)
        hear_idle(egress, up->idle);
    else if (up->body_case == EGRESS__UP__BODY_IS_QUIET)
        hear_traffic(egress->sandbox, up->is_quiet);
}

static int
start_process(struct egress *egress, struct error *error)
{
    static const struct peer_type program = {
        .incoming = &egress__up__descriptor,
        .max_size = MAX_MESSAGE,
        .received = received,
        .lost = process_lost,
    };
    int channel;

    egress->process = child_start("nacre-egress", &channel, 1, error);
    if (egress->process == NULL)
        return -1;
    egress->peer = peer_open(channel, &program, egress);
    return 0;
}

static int
send_configuration(struct egress *egress, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    Egress__Configure *configure = egress_configure(egress->sandbox, &arena, error);
    Egress__Down down = EGRESS__DOWN__INIT;

    if (configure == NULL || (egress->process == NULL && start_process(egress, error) < 0))
        return -1;

    configure->revision = egress->sent = egress->revision;
    configure->authority_certificate = egress->sandbox->record->authority_certificate;
    configure->authority_key = egress->sandbox->record->authority_key;
    targets_configure(&egress->targets, configure, &arena);
    operator_configure(configure, &arena);

    configure->quiet_ms = terms_of(egress->sandbox->record)->idle_sleep_ms;
    egress->linger_ms = configure->idle_ms;

    down.body_case = EGRESS__DOWN__BODY_CONFIGURE;
    down.configure = configure;
    timer_start(egress->patience, CONFIGURE_TIMEOUT_MS);
    return peer_send(egress->peer, &down, NULL, error);
}

static int
hand_over_waiting(struct egress *egress, struct error *error)
{
    Egress__Down down = EGRESS__DOWN__INIT;

    down.body_case = EGRESS__DOWN__BODY_CONNECTION;
    for (; egress->n_waiting > 0; drop_first_waiting(egress)) {
        struct connection *connection = STAILQ_FIRST(&egress->waiting);

        down.connection = connection->message;
        if (peer_send(egress->peer, &down, &connection->fds, error) < 0)
            return -1;
        egress->n_handed_over++;
    }
    return 0;
}

static void
choose_targets(struct egress *egress)
{
    cleanup_arena struct arena arena = { 0 };

    targets_set_policy(&egress->targets, effective_policy(egress->sandbox, &arena));
    egress->targeted = egress->revision;
}

/* No connection is handed over before the rules that were in force when it came. */
static int
take_steps(struct egress *egress, struct error *error)
{
    if (egress->targeted != egress->revision)
        choose_targets(egress);
    if (!targets_are_fresh(&egress->targets))
        return targets_follow(&egress->targets, egress->sandbox->link, error);
    if (egress->sent != egress->revision && send_configuration(egress, error) < 0)
        return -1;
    return hand_over_waiting(egress, error);
}

static void
advance(struct egress *egress)
{
    bool is_needed = egress->process != NULL || egress->n_waiting > 0;
    struct error error;

    if (is_needed && !egress->pausing && !targets_are_awaited(&egress->targets) &&
        take_steps(egress, &error) < 0)
        fail(egress, &error, true);
}

static void
targets_followed(struct targets *targets, bool changed, const struct error *error)
{
    struct egress *egress = CONTAINER_OF(targets, struct egress, targets);

    if (error != NULL) {
        fail(egress, error, false);
        return;
    }

    if (changed && egress->targeted == egress->revision)
        egress->targeted = ++egress->revision;
    advance(egress);
}

static struct egress *
egress_of(struct sandbox *sandbox)
{
    if (sandbox->egress != NULL)
        return sandbox->egress;

    struct egress *egress = sandbox->egress = xmalloc(sizeof(*egress));
    *egress = (struct egress){
        .sandbox = sandbox,
        .targets.followed = targets_followed,
        .revision = 1,
        .refreshes = STAILQ_HEAD_INITIALIZER(egress->refreshes),
        .patience = timer_new(patience_ended, egress),
        .waiting = STAILQ_HEAD_INITIALIZER(egress->waiting),
        .pause = timer_new(pause_ended, egress),
    };
    return egress;
}

static bool
is_one_stream_socket(const struct frame_fds *fds)
{
    int type = 0;
    socklen_t size = sizeof(type);

    return fds->count == 1 && getsockopt(fds->fd[0], SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
           type == SOCK_STREAM;
}

void
egress_take_connection(struct sandbox *sandbox, const Link__Outbound *outbound,
                       struct frame_fds *fds)
{
    struct egress *egress = egress_of(sandbox);
    size_t unread = egress->peer == NULL ? 0 : peer_unsent_fds(egress->peer);
    Egress__Connection message = EGRESS__CONNECTION__INIT;

    if (egress->n_waiting + unread >= MAX_HELD_CONNECTIONS || !is_one_stream_socket(fds) ||
        protobuf_c_message_get_packed_size(&outbound->base) > MAX_CONNECTION_SIZE)
        return;

    message.binary = outbound->binary;
    message.ancestors = outbound->ancestors;
    message.n_ancestors = outbound->n_ancestors;
    message.pid = outbound->pid;
    message.host = outbound->host;
    message.port = outbound->port;

    struct connection *connection = xmalloc(sizeof(*connection));
    *connection = (struct connection){ .fds = { { take_fd(&fds->fd[0]) }, 1 } };
    connection->message = wire_copy(&message, &connection->arena);
    STAILQ_INSERT_TAIL(&egress->waiting, connection, entry);
    egress->n_waiting++;
    sandbox_begin_use(sandbox, USE_NETWORK);
    advance(egress);
}

bool
egress_allows_lookup(struct sandbox *sandbox, const char *name)
{
    return lookups_allow(&egress_of(sandbox)->lookups, sandbox, name);
}

void
egress_refresh(struct sandbox *sandbox, egress_refreshed *done, void *context)
{
    struct egress *egress = sandbox->egress;

    if (done != NULL) {
        struct refresh *refresh = xmalloc(sizeof(*refresh));

        *refresh = (struct refresh){ .done = done, .context = context };
        if (egress == NULL || egress->process == NULL) {
            loop_post(call_back, refresh);
        } else {
            refresh->revision = egress->revision + 1;
            STAILQ_INSERT_TAIL(&egress->refreshes, refresh, entry);
        }
    }

    if (egress != NULL) {
        egress->revision++;
        lookups_forget(&egress->lookups);
        advance(egress);
    }
}

void
egress_refresh_all(UNUSED void *unused)
{
    for (struct sandbox *sandbox = NULL; (sandbox = sandbox_next(sandbox)) != NULL;)
        egress_refresh(sandbox, NULL, NULL);
}

void
egress_close(struct sandbox *sandbox)
{
    cleanup_free struct egress *egress = take_pointer(&sandbox->egress);

    if (egress == NULL)
        return;

    stop(egress, NULL);
    lookups_free(&egress->lookups);
    timer_free(egress->patience);
    timer_free(egress->pause);
}
