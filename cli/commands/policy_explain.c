#include "base/text.h"
#include "cli/command.h"
#include "cli/sandbox.h"
#include "nacre/policies.pb-c.h"

#define EXIT_DENIED 3

static const struct verdict {
    const char *word;
    const char *label;
    enum style style;
} verdicts[] = {
    [EXPLAINED_VERDICT__EXPLAINED_VERDICT_DENIED] = { "denied", "Denied", STYLE_BAD },
    [EXPLAINED_VERDICT__EXPLAINED_VERDICT_AUDITED] = { "audited", "Logged, but let through",
                                                       STYLE_BUSY },
    [EXPLAINED_VERDICT__EXPLAINED_VERDICT_ALLOWED] = { "allowed", "Allowed", STYLE_GOOD },
};

static int
print(struct context *context, const ExplainPolicyResponse *reply, const struct verdict *verdict,
      struct error *error)
{
    if (!reply->links_followed)
        output_warning("the sandbox is not running, so links among its programs were not followed");

    if (context->format == FORMAT_TABLE) {
        output_line(stdout, verdict->style, "%s", verdict->label);
        output_field("Rule", STYLE_PLAIN, "%s", text_empty(reply->rule) ? "none" : reply->rule);
        output_field("Binary", STYLE_PLAIN, "%s", reply->binary);
        if (!text_empty(reply->reason))
            output_field("Reason", STYLE_PLAIN, "%s", reply->reason);
        return 0;
    }

    json_t *document = json_object();
    document_put_text(document, "verdict", verdict->word);
    document_put_text(document, "rule", text_empty(reply->rule) ? NULL : reply->rule);
    document_put_text(document, "binary", reply->binary);
    document_put_text(document, "reason", reply->reason);
    return document_print(document, context->format, stdout, error);
}

static int
run_explain(struct context *context, struct error *error)
{
    ExplainPolicyRequest request = EXPLAIN_POLICY_REQUEST__INIT;
    struct strings binaries = options_all(&context->options, &context->arena, "binary");

    if (binaries.count == 0)
        return context_misuse(context, error, "name the calling program with --binary");

    request.workspace_scope = context_scope(context);
    request.sandbox = context_operand(context, 0);
    request.url = context_operand(context, 1);
    request.binaries = binaries.items;
    request.n_binaries = binaries.count;
    if (options_has(&context->options, "method"))
        request.method = options_get(&context->options, "method");
    if (options_has(&context->options, "body"))
        request.body = options_get(&context->options, "body");

    const ExplainPolicyResponse *reply =
        context_call(context, METHOD("nacre.v1.Policies", ExplainPolicy, explain_policy_response),
                     &request, error);
    if (reply == NULL)
        return -1;

    size_t verdict = (size_t)reply->verdict < COUNT(verdicts) ? reply->verdict : 0;
    if (print(context, reply, &verdicts[verdict], error) < 0)
        return -1;
    return verdict == EXPLAINED_VERDICT__EXPLAINED_VERDICT_DENIED ? EXIT_DENIED : 0;
}

static const struct flag explain_flags[] = {
    { "binary", 0, "PATH", NULL, "The calling program; repeat it for each that started it" },
    { "method", 'X', "METHOD", NULL, "The request's method; by default GET, or POST with a body" },
    { "body", 'd', "JSON", NULL, "The request's body, or with a wss:// URL a message" },
    { 0 },
};

const struct command policy_explain_command = {
    .name = "explain",
    .summary = "Say which rule decides a request, and why",
    .details = "Nothing is sent, and the address behind a name is not looked up or judged.\n"
               "The exit status is 3 if the request would be denied.\n",
    .examples = TEXTS("policy explain work https://api.github.com/zen --binary /usr/bin/curl",
                      "policy explain work pypi.org/legacy/ -X POST --binary /usr/bin/python3"),
    .operands = "SANDBOX URL",
    .flags = explain_flags,
    .has_output = true,
    .run = run_explain,
};
