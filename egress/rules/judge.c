#include "egress/rules/judge.h"

#include "base/text.h"
#include "egress/rules/inference.h"
#include "egress/rules/secrets.h"
#include "egress/rules/settings.h"
#include "egress/rules/signing.h"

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

void
plan_await_body(struct plan *plan, size_t limit, const char *advice)
{
    if (plan->body_limit == 0 || limit < plan->body_limit) {
        plan->body_limit = limit;
        plan->limit_advice = advice;
    }
}

/* Servers differ on which of a repeated header counts, so no one value may stand for them all. */
static const char *
all_values(struct arena *arena, const struct head *request, const char *name)
{
    struct strings values = { 0 };

    for (size_t i = 0; i < request->fields.count; i++) {
        if (strcasecmp(request->fields.items[i].name, name) == 0)
            strings_add(&values, arena, request->fields.items[i].value);
    }
    return text_join(arena, values.items, values.count, ", ");
}

static struct policy_content
content_of(struct arena *arena, const struct head *request, const struct slice *body)
{
    struct policy_content content = {
        .is_upgrade = request->upgrade != NULL && strcasecmp(request->upgrade, "websocket") == 0,
        .body = body,
    };

    if (body != NULL) {
        content.type = all_values(arena, request, "content-type");
        content.encoding = all_values(arena, request, "content-encoding");
        content.mcp_method = all_values(arena, request, "mcp-method");
        content.mcp_name = all_values(arena, request, "mcp-name");
        content.mcp_version = all_values(arena, request, "mcp-protocol-version");
    }
    return content;
}

/* Notes in the plan what more the policy wants read. */
static int
plan_reading(const struct policy_decision *decision, const struct head *request, struct plan *plan,
             struct ruling *ruling)
{
    const struct policy_reading *reading = &decision->reading;

    plan->reads_messages = reading->judges_messages || reading->rewrites_messages;
    plan->judges_body = reading->body_limit > 0;
    if (plan->judges_body)
        plan_await_body(plan, reading->body_limit,
                        arena_printf(&plan->arena, "raise %s in rule %.100s", reading->limit_key,
                                     decision->rule));

    /* A server that does not expect a body would take it for frames. */
    if (plan->reads_messages &&
        (request->chunked || request->length > 0 || !text_equal(request->method, "GET")))
        return ruling_set(ruling, RULING_MALFORMED, "a WebSocket opens with a GET without a body");
    return 0;
}

static int
plan_body(const struct url *url, const struct head *request, const struct slice *body,
          struct plan *plan, struct ruling *ruling)
{
    enum spelling spelling;

    if (!secrets_fit_body(request, &spelling))
        return 0;
    if (!plan->judges_body)
        plan_await_body(plan, SECRETS_MAX_BODY,
                        "send it to a path without request_body_credential_rewrite");
    return body != NULL ? secrets_put_in_body(url, spelling, plan, ruling) : 0;
}

/* With an extension agreed, the client would compress its messages. */
static void
offer_no_extensions(struct fields *fields)
{
    size_t kept = 0;

    for (size_t i = 0; i < fields->count; i++) {
        if (strcasecmp(fields->items[i].name, "sec-websocket-extensions") != 0)
            fields->items[kept++] = fields->items[i];
    }
    fields->count = kept;
}

int
judge_request(const struct policy_connection *connection, const struct url *url,
              const struct head *request, const struct slice *body, struct plan *plan,
              struct ruling *ruling)
{
    enum policy_handling handling = POLICY_INSPECT;
    bool rewrites_body = false;
    const NetworkEndpoint *signing = NULL;

    arena_free(&plan->arena);
    *plan = (struct plan){
        .head = { .method = request->method, .length = request->length },
        .secure = url->secure,
        .host = url->host,
        .port = url->port,
        .body = body != NULL ? *body : (struct slice){ 0 },
    };
    if (request->authority != NULL && check_authority(url, request->authority, ruling) < 0)
        return -1;

    int result = is_inference(connection) ? judge_inference(connection, ruling) : 1;
    if (result > 0) {
        struct policy_content content = content_of(&plan->arena, request, body);
        struct policy_decision decision = policy_decide_content(
            settings.policy, connection, request->method, &url->target, &content);

        handling = decision.handling;
        rewrites_body = decision.reading.rewrites_body;
        signing = decision.reading.signing;
        result = ruling_from_policy(ruling, &decision);
        if (result == 0)
            result = plan_reading(&decision, request, plan, ruling);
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
    if (secrets_put_in(url, request, plan, ruling) < 0 ||
        (rewrites_body && plan_body(url, request, body, plan, ruling) < 0))
        return -1;
    if (plan->reads_messages)
        offer_no_extensions(&plan->head.fields);

    /* Nothing has depended on the path, and a server may tell /a//b from /a/b, as S3 does. */
    if (handling != POLICY_INSPECT && !plan->has_secret)
        plan->head.target = url->target.original;
    return signing == NULL ? 0 : signing_apply(signing, url, request, body != NULL, plan, ruling);
}

int
judge_message(const struct policy_connection *connection, const struct url *url, bool is_binary,
              const struct slice *message, struct plan *plan, struct ruling *ruling)
{
    const struct policy_content content = {
        .is_upgrade = true,
        .is_message = true,
        .is_binary = is_binary,
        .body = message,
    };
    struct policy_decision decision =
        policy_decide_content(settings.policy, connection, "GET", &url->target, &content);
    bool rewrites = decision.reading.rewrites_messages && !is_binary;

    if (ruling_from_policy(ruling, &decision) < 0)
        return -1;

    plan->judges_body = decision.reading.body_limit > 0;
    if (plan->judges_body || rewrites)
        plan->body_limit = POLICY_MAX_MESSAGE_SIZE;
    if (message == NULL)
        return 0;

    plan->head.method = "GET";
    plan->body = *message;
    return rewrites ? secrets_put_in_body(url, secrets_spelling_of(*message), plan, ruling) : 0;
}
