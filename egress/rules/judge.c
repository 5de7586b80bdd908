#include "egress/rules/judge.h"

#include "base/text.h"
#include "egress/rules/inference.h"
#include "egress/rules/secrets.h"
#include "egress/rules/settings.h"

char *
authority_format(struct arena *arena, const char *host, uint16_t port, uint16_t usual_port)
{
    char *name = arena_printf(arena, strchr(host, ':') != NULL ? "[%s]" : "%s", host);

    return port == usual_port ? name : arena_printf(arena, "%s:%u", name, port);
}

static bool
is_inference(const struct policy_connection *connection)
{
    return text_equal(connection->host, INFERENCE_HOST);
}

/* Returns 1 if the policy has a say too. */
static int
judge_inference(const struct policy_connection *connection, struct ruling *ruling)
{
    if (settings.source->inference == NULL)
        return ruling_set(ruling, RULING_DENIED,
                          INFERENCE_HOST " leads nowhere: choose a provider and a model with "
                                         "`openshell inference set`");
    if (settings.inference_needs_rule)
        return 1;
    if (text_empty(connection->binary))
        return ruling_set(ruling, RULING_DENIED, "the program that calls %s is unknown",
                          INFERENCE_HOST);
    return ruling_set(ruling, RULING_ALLOWED, "the inference route is open to the sandbox");
}

int
judge_connection(const struct policy_connection *connection, enum treatment *treatment,
                 struct ruling *ruling)
{
    int result = is_inference(connection) ? judge_inference(connection, ruling) : 1;

    *treatment = TREAT_ONLY_HTTP;
    if (result <= 0)
        return result;

    struct policy_decision decision = policy_decide_connection(settings.policy, connection);
    if (ruling_from_policy(ruling, &decision) < 0)
        return -1;

    if (is_inference(connection) || decision.handling == POLICY_INSPECT)
        *treatment = TREAT_ONLY_HTTP;
    else if (decision.handling == POLICY_TUNNEL)
        *treatment = TREAT_UNTOUCHED;
    else
        *treatment = TREAT_OPEN_HTTP;
    return 0;
}

int
judge_tunnel(const struct policy_connection *connection, struct ruling *ruling)
{
    enum treatment treatment;

    if (judge_connection(connection, &treatment, ruling) < 0)
        return -1;
    if (treatment == TREAT_ONLY_HTTP)
        return ruling_set(ruling, RULING_DENIED, "requests to %s port %u now have rules",
                          connection->host, connection->port);
    return 0;
}

static int
check_authority(const struct url *url, const char *authority, struct ruling *ruling)
{
    char host[HOST_SIZE];
    struct error error;
    uint16_t port;

    if (host_parse_authority(authority, strlen(authority), url->port, host, &port, &error) < 0)
        return ruling_set(ruling, RULING_MALFORMED, "Host: %s", error.message);
    if (!text_equal(host, url->host) || port != url->port)
        return ruling_set(ruling, RULING_DENIED,
                          "the request names %s port %u, but the connection is to %s port %u", host,
                          port, url->host, url->port);
    return 0;
}

/* After any other upgrade, h2c above all, requests could pass unread. */
static bool
may_upgrade(const char *protocol, enum policy_handling handling)
{
    return strcasecmp(protocol, "websocket") == 0 ||
           (handling != POLICY_INSPECT && strcasestr(protocol, "h2") == NULL);
}

int
judge_request(const struct policy_connection *connection, const struct url *url,
              const struct head *request, struct plan *plan, struct ruling *ruling)
{
    enum policy_handling handling = POLICY_INSPECT;

    arena_free(&plan->arena);
    *plan = (struct plan){
        .head = { .method = request->method, .length = request->length },
        .secure = url->secure,
        .host = url->host,
        .port = url->port,
    };
    if (request->authority != NULL && check_authority(url, request->authority, ruling) < 0)
        return -1;

    int result = is_inference(connection) ? judge_inference(connection, ruling) : 1;
    if (result > 0) {
        struct policy_decision decision =
            policy_decide_request(settings.policy, connection, request->method, &url->target);

        handling = decision.handling;
        result = ruling_from_policy(ruling, &decision);
    }
    if (result < 0)
        return -1;
    if (is_inference(connection))
        return inference_plan(url, request, plan, ruling);

    plan->head.authority = request->authority;
    if (request->authority == NULL)
        plan->head.authority =
            authority_format(&plan->arena, url->host, url->port, url->secure ? 443 : 80);
    if (request->upgrade != NULL && may_upgrade(request->upgrade, handling))
        plan->head.upgrade = request->upgrade;
    plan->head.takes_trailers = request->takes_trailers;
    if (secrets_put_in(url, request, plan, ruling) < 0)
        return -1;

    /* Nothing has depended on the path, and a server may tell /a//b from /a/b, as S3 does. */
    if (handling != POLICY_INSPECT && !plan->has_secret)
        plan->head.target = url->target.original;
    return 0;
}
