#include "egress/rules/ruling.h"

#include <jansson.h>

#include "base/text.h"

static const struct {
    unsigned status;
    const char *code;
} kinds[] = {
    [RULING_DENIED] = { 403, "policy_denied" },
    [RULING_CREDENTIAL_DENIED] = { 403, "credential_denied" },
    [RULING_MALFORMED] = { 400, "bad_request" },
    [RULING_TOO_LARGE] = { 413, "request_too_large" },
    [RULING_BUSY] = { 503, "too_many_requests" },
    [RULING_SERVER_FAILED] = { 502, "upstream_failed" },
    [RULING_SERVER_LATE] = { 504, "upstream_timeout" },
};

int
ruling_set(struct ruling *ruling, enum ruling_kind kind, const char *format, ...)
{
    char reason[sizeof(ruling->reason)];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);

    ruling->kind = kind;
    ruling->is_about_content = false;
    ruling->gap = POLICY_GAP_NONE;
    ruling->rule[0] = '\0';
    text_escape(ruling->reason, sizeof(ruling->reason), reason);
    return ruling_refuses(ruling) ? -1 : 0;
}

int
ruling_from_policy(struct ruling *ruling, const struct policy_decision *decision)
{
    static const enum ruling_kind of_verdict[] = {
        [POLICY_DENY] = RULING_DENIED,
        [POLICY_AUDIT] = RULING_AUDITED,
        [POLICY_ALLOW] = RULING_ALLOWED,
    };

    ruling->kind = of_verdict[decision->verdict];
    ruling->is_about_content = decision->reading.body_limit > 0;
    ruling->gap = decision->gap;
    text_escape(ruling->rule, sizeof(ruling->rule), decision->rule);
    memcpy(ruling->reason, decision->reason, sizeof(ruling->reason));
    return ruling_refuses(ruling) ? -1 : 0;
}

bool
ruling_refuses(const struct ruling *ruling)
{
    return ruling->kind >= RULING_DENIED;
}

unsigned
ruling_status(const struct ruling *ruling)
{
    return kinds[ruling->kind].status;
}

const char *
ruling_code(const struct ruling *ruling)
{
    return kinds[ruling->kind].code;
}

static void
put_text(json_t *object, const char *key, const char *text)
{
    if (!text_empty(text))
        json_object_set_new(object, key, json_string(text));
}

void
ruling_explain(const struct ruling *ruling, const struct subject *subject, struct buffer *output)
{
    const struct policy_connection *connection = &subject->connection;
    json_t *object = must_allocate(json_object());

    put_text(object, "error", ruling_code(ruling));
    put_text(object, "detail", ruling->reason);
    put_text(object, "binary", text_empty(connection->binary) ? "unknown" : connection->binary);
    put_text(object, "host", connection->host);
    if (connection->port != 0)
        json_object_set_new(object, "port", json_integer(connection->port));
    put_text(object, "method", subject->method);
    put_text(object, "path", subject->path);
    put_text(object, "policy", ruling->rule);

    cleanup_free char *text = must_allocate(json_dumps(object, 0));
    buffer_printf(output, "%s\n", text);
    json_decref(object);
}
