/* nacre-egress decides and relays one sandbox's outbound traffic. See docs/egress.md. */
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "egress/confine.h"
#include "egress/gateway.h"
#include "egress/net/authority.h"
#include "egress/net/loop.h"
#include "egress/net/proxy.h"
#include "egress/net/tls.h"
#include "egress/net/traffic.h"
#include "egress/rules/settings.h"
#include "egress/session/session.h"

#define CHANNEL_FD 3
#define DEFAULT_IDLE_MS 30000

static uint64_t n_connections;
static struct task *idler;
static int64_t idle_since_ms;

static void
tell_if_idle(UNUSED void *context)
{
    int64_t wait_ms = settings.source->idle_ms != 0 ? settings.source->idle_ms : DEFAULT_IDLE_MS;
    Egress__Up message = EGRESS__UP__INIT;
    Egress__Idle idle = EGRESS__IDLE__INIT;

    if (sessions_count() > 0 || !task_due(idler, idle_since_ms + wait_ms))
        return;

    idle.connections = n_connections;
    message.body_case = EGRESS__UP__BODY_IDLE;
    message.idle = &idle;
    gateway_send(&message);
}

static void
restart_idleness(void)
{
    idle_since_ms = loop_now();
    tell_if_idle(NULL);
}

static void
tell_of_traffic(bool is_quiet)
{
    Egress__Up message = EGRESS__UP__INIT;

    message.body_case = EGRESS__UP__BODY_IS_QUIET;
    message.is_quiet = is_quiet;
    gateway_send(&message);
}

static int
set_up(const Egress__Configure *first, struct error *error)
{
    static const Egress__Operator unset = EGRESS__OPERATOR__INIT;
    const Egress__Operator *variables = first->operator_ != NULL ? first->operator_ : &unset;
    const LandlockPolicy *landlock = first->policy != NULL ? first->policy->landlock : NULL;

    if (first->quiet_ms != 0)
        traffic_watch((int64_t)first->quiet_ms, tell_of_traffic);
    proxy_configure(variables);
    tls_set_roots(variables->ssl_cert_file, variables->ssl_cert_dir);
    return confine_proxy(
        variables, landlock != NULL && text_equal(landlock->compatibility, "hard_requirement"),
        error);
}

static void
configure(const Egress__Configure *source)
{
    Egress__Configured configured = EGRESS__CONFIGURED__INIT;
    Egress__Up message = EGRESS__UP__INIT;
    bool first = settings.source == NULL;
    char problem[sizeof(struct error)];
    struct error error;

    if ((first && set_up(source, &error) < 0) ||
        authority_set(source->authority_certificate, source->authority_key, &error) < 0 ||
        settings_replace(source, &error) < 0) {
        text_escape(problem, sizeof(problem), error.message);
        configured.error = problem;
    } else {
        sessions_review();
    }

    configured.revision = source->revision;
    message.body_case = EGRESS__UP__BODY_CONFIGURED;
    message.configured = &configured;
    gateway_send(&message);

    if (settings.source == NULL)
        log_fatal("nacre-egress: %s", error.message);
    if (first)
        restart_idleness();
}

static void
received(const Egress__Down *message, struct frame_fds *fds)
{
    if (message->body_case == EGRESS__DOWN__BODY_CONFIGURE) {
        configure(message->configure);
    } else if (message->body_case == EGRESS__DOWN__BODY_CONNECTION && settings.source != NULL &&
               fds->count == 1) {
        n_connections++;
        traffic_note();
        session_start(message->connection, take_fd(&fds->fd[0]), restart_idleness);
    } else {
        log_fatal("nacre-egress: the gateway sent a message that is out of place");
    }
}

int
main(int argc, UNUSED char **argv)
{
    struct error error;
    struct stat channel;

    if (argc > 1 || fstat(CHANNEL_FD, &channel) < 0 || !S_ISSOCK(channel.st_mode))
        log_fatal("nacre-egress is a part of openshell-gateway, which starts it");

    /* Buffers come and go with each response: they should not be the kernel's work each time. */
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
    mallopt(M_ARENA_MAX, 1);

    (void)signal(SIGPIPE, SIG_IGN);
    if (confine_memory(&error) < 0)
        log_fatal("nacre-egress: %s", error.message);

    loop_open();
    idler = task_new(tell_if_idle, NULL);
    gateway_open(CHANNEL_FD, received);
    loop_run();
}
