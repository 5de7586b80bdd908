/* ExplainPolicy: the questions that nacre-egress would ask, put to the rules that it would have. */
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/egress/configure.h"
#include "gateway/egress/targets.h"
#include "nacre/policies.pb-c.h"
#include "policy/decide.h"
#include "policy/protocol.h"

#define MAX_BINARIES 64
#define INFERENCE_HOST "inference.local"

/* Lives in the call's arena, and holds no pointer to the sandbox. */
struct explanation {
    struct rpc_call *call;
    const ExplainPolicyRequest *request;
    struct url url;
    bool is_websocket;

    const SandboxPolicy *policy;
    const char *inference; /* why the policy is not asked, or NULL */
    enum policy_verdict inference_verdict;
    struct targets targets;
};

static struct policy_decision
decide_request(const struct explanation *explanation, const struct compiled_policy *policy,
               const struct policy_connection *connection)
{
    const ExplainPolicyRequest *request = explanation->request;
    const struct target *target = &explanation->url.target;
    const struct slice body = { (const uint8_t *)request->body, strlen(request->body) };
    bool asks_of_messages = strcasecmp(request->method, PROTOCOL_MESSAGE_METHOD) == 0;
    struct policy_content content = {
        .is_upgrade = explanation->is_websocket || asks_of_messages,
        .body = &body,
        .type = "application/json",
    };
    const char *method = body.size > 0 ? "POST" : "GET";

    if (content.is_upgrade)
        method = "GET";
    else if (!text_empty(request->method))
        method = request->method;

    struct policy_decision decision =
        policy_decide_content(policy, connection, method, target, &content);
    if (decision.verdict != POLICY_DENY && content.is_upgrade &&
        (asks_of_messages || body.size > 0)) {
        content.is_message = true;
        decision = policy_decide_content(policy, connection, method, target, &content);
    }

    size_t limit = decision.reading.body_limit;
    if (limit > 0 && body.size > limit) {
        decision.verdict = POLICY_DENY;
        (void)snprintf(decision.reason, sizeof(decision.reason), POLICY_TOO_LARGE, limit);
    }
    return decision;
}

static struct policy_decision
decide(const struct explanation *explanation, const struct compiled_policy *policy,
       const char *const *binaries)
{
    const ExplainPolicyRequest *request = explanation->request;
    const struct url *url = &explanation->url;
    const struct policy_connection connection = {
        url->host, url->port, binaries[0], binaries + 1, request->n_binaries - 1,
    };
    struct policy_decision decision = policy_decide_connection(policy, &connection);
    struct address address;

    if (decision.verdict != POLICY_DENY && address_parse(url->host, &address))
        decision = policy_decide_address(policy, &connection, &address);
    if (decision.verdict != POLICY_DENY && decision.handling == POLICY_INSPECT)
        decision = decide_request(explanation, policy, &connection);
    return decision;
}

static void
answer(struct explanation *explanation, const struct table *links, bool links_followed)
{
    static const ExplainedVerdict verdicts[] = {
        [POLICY_DENY] = EXPLAINED_VERDICT__EXPLAINED_VERDICT_DENIED,
        [POLICY_AUDIT] = EXPLAINED_VERDICT__EXPLAINED_VERDICT_AUDITED,
        [POLICY_ALLOW] = EXPLAINED_VERDICT__EXPLAINED_VERDICT_ALLOWED,
    };
    const ExplainPolicyRequest *request = explanation->request;
    ExplainPolicyResponse response = EXPLAIN_POLICY_RESPONSE__INIT;
    const char *binaries[MAX_BINARIES] = { 0 };
    struct error error;

    const struct compiled_policy *policy =
        policy_compile(rpc_arena(explanation->call), explanation->policy, links, &error);
    if (policy == NULL) {
        rpc_fail(explanation->call, &error);
        return;
    }

    for (size_t i = 0; i < request->n_binaries; i++) {
        const char *target = table_get(links, request->binaries[i]);

        binaries[i] = target != NULL ? target : request->binaries[i];
    }

    struct policy_decision decision = decide(explanation, policy, binaries);
    bool asked = explanation->inference == NULL;

    response.verdict = verdicts[asked ? decision.verdict : explanation->inference_verdict];
    response.rule = asked ? decision.rule : "";
    response.reason = asked ? decision.reason : explanation->inference;
    response.binary = binaries[0];
    response.links_followed = links_followed;
    rpc_reply(explanation->call, &response);
}

static void
followed(struct targets *targets, UNUSED bool changed, const struct error *error)
{
    struct explanation *explanation = CONTAINER_OF(targets, struct explanation, targets);
    struct arena *arena = rpc_arena(explanation->call);
    struct table links = { 0 };

    for (size_t i = 0; error == NULL && i < targets->paths.count; i++) {
        if (!text_empty(targets->answer->targets[i]))
            table_put(&links, targets->paths.items[i],
                      arena_strdup(arena, targets->answer->targets[i]));
    }
    targets_forget(targets);

    if (error != NULL)
        rpc_fail(explanation->call, error);
    else
        answer(explanation, &links, true);
    table_free(&links, NULL);
}

static bool
names_inference(const SandboxPolicy *policy)
{
    for (size_t i = 0; i < policy->n_network_policies; i++) {
        const NetworkPolicyRule *rule = policy->network_policies[i]->value;

        for (size_t j = 0; j < rule->n_endpoints; j++) {
            if (text_equal(rule->endpoints[j]->host, INFERENCE_HOST))
                return true;
        }
    }
    return false;
}

static int
prepare(struct explanation *explanation, struct sandbox *sandbox, struct error *error)
{
    const ExplainPolicyRequest *request = explanation->request;
    struct arena *arena = rpc_arena(explanation->call);
    const char *url = request->url;

    explanation->is_websocket =
        text_after(url, "ws://") != NULL || text_after(url, "wss://") != NULL;
    if (explanation->is_websocket)
        url = arena_printf(arena, "http%s", url + strlen("ws"));

    if (url_parse_typed(arena, url, &explanation->url, error) < 0)
        return error_invalid(error, "url", "%s", error->message);
    if (request->n_binaries == 0 || request->n_binaries > MAX_BINARIES)
        return error_invalid(error, "binaries", "give from 1 to %d", MAX_BINARIES);
    for (size_t i = 0; i < request->n_binaries; i++) {
        if (request->binaries[i][0] != '/' || strlen(request->binaries[i]) >= PATH_MAX)
            return error_invalid(error, "binaries", "\"%.256s\" is not an absolute path",
                                 request->binaries[i]);
    }

    const Egress__Configure *configure = egress_configure(sandbox, arena, error);
    if (configure == NULL)
        return -1;
    if (configure->policy == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" has no policy until it has started", sandbox->name);
    explanation->policy = wire_copy(configure->policy, arena);

    if (!text_equal(explanation->url.host, INFERENCE_HOST))
        return 0;
    if (configure->inference == NULL) {
        explanation->inference = "no inference route is set";
        explanation->inference_verdict = POLICY_DENY;
    } else if (!configure->inference->rule_required && !names_inference(explanation->policy)) {
        explanation->inference = "every program may use " INFERENCE_HOST " unless a rule names it";
        explanation->inference_verdict = POLICY_ALLOW;
    }
    return 0;
}

void
api_explain_policy(struct rpc_call *call, const void *message)
{
    const ExplainPolicyRequest *request = message;
    struct explanation *explanation = arena_new(rpc_arena(call), struct explanation);
    struct targets *targets = &explanation->targets;
    struct error error;

    explanation->call = call;
    explanation->request = request;

    struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (sandbox == NULL || prepare(explanation, sandbox, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }
    if (!sandbox_is_running(sandbox)) {
        answer(explanation, &(struct table){ 0 }, false);
        return;
    }

    targets->followed = followed;
    targets_set_policy(targets, explanation->policy);
    for (size_t i = 0; i < request->n_binaries; i++)
        strings_add(&targets->paths, &targets->arena, request->binaries[i]);
    if (targets_follow(targets, sandbox->link, &error) < 0)
        followed(targets, false, &error);
}
