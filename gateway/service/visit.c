#include "gateway/service/visit.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/access/allowance.h"
#include "gateway/access/clients.h"
#include "gateway/access/tls.h"
#include "gateway/access/workspaces.h"
#include "gateway/cluster/replicas.h"
#include "gateway/rpc/conduit.h"
#include "gateway/sandbox/link.h"
#include "gateway/sandbox/terms.h"
#include "gateway/service/address.h"
#include "gateway/service/exposure.h"
#include "gateway/tunnel/session.h"

/* The program has fewer connections than this. */
#define MAX_VISITS 2048

struct visit {
    struct arena arena;
    struct peer *program;
    uint64_t number;
    const char *key; /* NULL once it has ended */
    bool is_catching_up;

    const char *certificate; /* NULL on a port that asks for none */
    struct rpc_caller caller;
    bool has_address;
    struct service_address address;
    const ServiceRecord *service; /* a copy, once it has been let in */

    struct tunnel tunnel;
    struct link_stream dial;
    struct conduit *conduit; /* in their place, if another gateway holds the sandbox */
};

static struct table visits; /* by number */
static size_t n_visits;     /* with those that have ended while they catch up */

static void
release(struct visit *visit)
{
    if (visit->key != NULL)
        table_remove(&visits, visit->key);
    visit->key = NULL;
    if (visit->is_catching_up)
        return;

    session_leave(&visit->tunnel);
    link_close_stream(&visit->dial);
    conduit_close(visit->conduit);
    arena_free(&visit->arena);
    free(visit);
    n_visits--;
}

/* A program that reads so little that this fails has no use for the answer. */
static void
answer(const struct visit *visit, Ingress__Down *down, struct frame_fds *fds)
{
    struct error ignored;

    down->request = visit->number;
    (void)peer_send(visit->program, down, fds, &ignored);
}

static unsigned
status_of(enum error_code code)
{
    switch (code) {
    case ERROR_UNAUTHENTICATED:
    case ERROR_PERMISSION_DENIED:
        return 403;
    case ERROR_NOT_FOUND:
        return 404;
    case ERROR_FAILED_PRECONDITION:
        return 412;
    case ERROR_RESOURCE_EXHAUSTED:
        return 429;
    default:
        return 502;
    }
}

static void
refuse(void *context, const struct error *error)
{
    struct visit *visit = context;
    Ingress__Refusal refusal = INGRESS__REFUSAL__INIT;
    Ingress__Down down = INGRESS__DOWN__INIT;

    refusal.status = status_of(error->code);
    refusal.reason = text_escaped(&visit->arena, error->message);
    if (refusal.status == 403)
        log_info("a request for a service is refused: %s", error->message);

    down.body_case = INGRESS__DOWN__BODY_REFUSAL;
    down.refusal = &refusal;
    answer(visit, &down, NULL);
    release(visit);
}

static void
grant(const struct visit *visit, struct frame_fds *fds)
{
    Ingress__Grant granted = INGRESS__GRANT__INIT;
    Ingress__Down down = INGRESS__DOWN__INIT;

    granted.port = visit->service->port;
    granted.passes_bearer = visit->service->passes_bearer;
    down.body_case = INGRESS__DOWN__BODY_GRANT;
    down.grant = &granted;
    answer(visit, &down, fds);
}

static void
dial_answered(struct link_stream *stream, const Link__Up *up, struct frame_fds *fds)
{
    struct visit *visit = CONTAINER_OF(stream, struct visit, dial);
    struct error error;

    if (link_check_dialled(up, fds, &error) < 0) {
        refuse(visit, &error);
        return;
    }
    link_close_stream(stream);
    grant(visit, fds);
}

static void
dial_lost(struct link_stream *stream, const struct error *error)
{
    refuse(CONTAINER_OF(stream, struct visit, dial), error);
}

static void
sandbox_stopped(struct tunnel *tunnel, const struct error *why)
{
    refuse(CONTAINER_OF(tunnel, struct visit, tunnel), why);
}

static int
dial_here(struct visit *visit, struct sandbox *sandbox, struct error *error)
{
    Link__Dial request = LINK__DIAL__INIT;
    Link__Down down = LINK__DOWN__INIT;

    request.host = "localhost";
    request.port = visit->service->port;
    down.body_case = LINK__DOWN__BODY_DIAL;
    down.dial = &request;
    if (session_join_without_token(sandbox, &visit->tunnel, error) < 0)
        return -1;
    return link_open_stream(sandbox->link, &visit->dial, &down, NULL, error);
}

/* To the holder it is a forward by the same caller: on a plain port, by the local admin. */
static int
dial_through_holder(struct visit *visit, const struct sandbox *sandbox, struct error *error)
{
    const ReplicaRecord *holder = replica_get(sandbox->record->holder);
    const char *certificate =
        visit->certificate != NULL ? visit->certificate : tls_certs()->local_certificate;
    TcpRelayTarget target = TCP_RELAY_TARGET__INIT;
    TcpForwardInit init = TCP_FORWARD_INIT__INIT;

    if (holder == NULL || certificate == NULL)
        return error_set(error, ERROR_UNAVAILABLE, "cannot reach the gateway that has the sandbox");

    target.host = "localhost";
    target.port = visit->service->port;
    init.sandbox = sandbox->id;
    init.workspace = sandbox->workspace;
    init.service_id = visit->service->id;
    init.target_case = TCP_FORWARD_INIT__TARGET_TCP;
    init.tcp = &target;

    struct frame_fds fds = { .count = 1 };
    visit->conduit =
        conduit_open(holder->address, certificate, &init, refuse, visit, &fds.fd[0], error);
    if (visit->conduit == NULL)
        return -1;
    grant(visit, &fds);
    return 0;
}

static int
identify(struct visit *visit, struct error *error)
{
    struct certs_identity identity;

    if (certs_identify(visit->certificate, &identity, error) < 0)
        return -1;

    visit->caller.name = arena_strdup(&visit->arena, identity.name);
    if (clients_identify(&identity, &visit->caller, error) < 0)
        return -1;
    if (visit->caller.role == ROLE_INVITED)
        return error_set(error, ERROR_PERMISSION_DENIED, "a token can only enrol");
    return allowance_take_call(&visit->caller, error);
}

static bool
may_enter(const struct visit *visit, const char *workspace)
{
    return visit->certificate == NULL || visit->caller.role == ROLE_ADMIN ||
           member_get(workspace, visit->caller.name) != NULL;
}

static int
admit(struct visit *visit, struct error *error)
{
    const struct service_address *address = &visit->address;
    struct sandbox *sandbox = NULL;

    if (visit->certificate != NULL && identify(visit, error) < 0)
        return -1;
    if (visit->has_address && may_enter(visit, address->workspace))
        sandbox = sandbox_by_name(address->workspace, address->sandbox);

    const ServiceRecord *service = sandbox == NULL ? NULL : exposure_get(sandbox, address->name);
    if (service == NULL)
        return error_set(error, ERROR_NOT_FOUND,
                         "no service has this host name; `openshell service list` shows the URLs");
    if (visit->certificate != NULL &&
        terms_check_unseen(sandbox->record, &visit->caller, "a service", error) < 0)
        return -1;
    if (sandbox->phase != SANDBOX_PHASE__SANDBOX_PHASE_READY)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" is not ready: it is in phase %s", sandbox->name,
                         sandbox_phase_name(sandbox->phase));

    visit->service = wire_copy(service, &visit->arena);
    return sandbox_is_held(sandbox) ? dial_here(visit, sandbox, error)
                                    : dial_through_holder(visit, sandbox, error);
}

static void
caught_up(void *context, const struct error *failure)
{
    struct visit *visit = context;
    struct error error;

    visit->is_catching_up = false;
    if (visit->key == NULL)
        release(visit);
    else if (failure != NULL)
        refuse(visit, failure);
    else if (admit(visit, &error) < 0)
        refuse(visit, &error);
}

int
visit_begin(struct peer *program, const Ingress__Up *up, const struct strings *domains,
            bool needs_certificate, struct error *error)
{
    cleanup_free char *key = xasprintf("%" PRIu64, up->request);

    if (visits.count >= MAX_VISITS || table_get(&visits, key) != NULL)
        return error_set(error, ERROR_INTERNAL, "it has lost count of its requests");

    struct visit *visit = xmalloc(sizeof(*visit));
    *visit = (struct visit){
        .program = program,
        .number = up->request,
        .caller.name = "",
        .tunnel = { .kind = TUNNEL_SERVICE, .cut = sandbox_stopped },
        .dial = { .received = dial_answered, .lost = dial_lost },
    };
    visit->key = arena_strdup(&visit->arena, key);
    table_put(&visits, key, visit);
    n_visits++;

    if (needs_certificate)
        visit->certificate = arena_strdup(&visit->arena, up->ask->certificate);
    visit->has_address =
        service_address_parse(up->ask->host, domains, &visit->address, &visit->arena);

    /* As for a call: what another gateway has acknowledged, a revocation above all, holds here. */
    if (text_empty(store_gateway())) {
        caught_up(visit, NULL);
    } else if (n_visits > MAX_VISITS) {
        error_set(error, ERROR_UNAVAILABLE, "too many requests are waiting for the database");
        refuse(visit, error);
    } else {
        visit->is_catching_up = true;
        store_catch_up(caught_up, visit);
    }
    return 0;
}

void
visit_end(uint64_t number)
{
    cleanup_free char *key = xasprintf("%" PRIu64, number);
    struct visit *visit = table_get(&visits, key);

    if (visit != NULL)
        release(visit);
}

void
visits_end_all(void)
{
    cleanup_free void **all = table_values(&visits);

    for (size_t i = 0, count = visits.count; i < count; i++)
        release(all[i]);
}

static bool
is_outdated(const ServiceRecord *granted)
{
    const struct sandbox *sandbox = sandbox_by_id(granted->sandbox_id);
    const ServiceRecord *now = sandbox == NULL ? NULL : exposure_get(sandbox, granted->name);

    return now == NULL || now->port != granted->port;
}

void
visits_review(void)
{
    cleanup_free void **all = table_values(&visits);
    struct error why;

    error_set(&why, ERROR_NOT_FOUND, "the service has been deleted, or moved to another port");
    for (size_t i = 0, count = visits.count; i < count; i++) {
        struct visit *visit = all[i];

        if (visit->service != NULL && is_outdated(visit->service))
            refuse(visit, &why);
    }
}

static void
caller_turned_out(const char *name, const char *workspace, const struct error *why)
{
    cleanup_free void **all = table_values(&visits);

    for (size_t i = 0, count = visits.count; i < count; i++) {
        struct visit *visit = all[i];

        if (visit->service == NULL || visit->certificate == NULL ||
            !text_equal(visit->caller.name, name))
            continue;
        if (workspace == NULL ||
            (visit->caller.role != ROLE_ADMIN && text_equal(visit->address.workspace, workspace)))
            refuse(visit, why);
    }
}

void
visits_heed_revocations(void)
{
    rpc_observe_cancellations(caller_turned_out);
}
