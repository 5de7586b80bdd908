#include "base/text.h"
#include "policy/calls_internal.h"

static int
refuse(struct error *error, const char *why)
{
    return error_set(error, ERROR_INVALID_ARGUMENT, "%s", why);
}

int
calls_add(struct calls *calls, const char *method, const char *name, struct error *error)
{
    if (strlen(method) > CALLS_MAX_NAME_LENGTH || strlen(name) > CALLS_MAX_NAME_LENGTH)
        return refuse(error, "it has too long a name");

    calls->items[calls->count++] = (struct call){
        .method = arena_strdup(calls->arena, method),
        .name = arena_strdup(calls->arena, name),
    };
    return 0;
}

static void
make_room(struct calls *calls, size_t n_requests)
{
    calls->items = arena_alloc(calls->arena, 2 * n_requests, sizeof(*calls->items));
}

/* One text can be both JSON and a form, or mean another thing in another character set. */
static int
check_headers(struct arena *arena, const struct policy_content *content, struct error *error)
{
    static const char *const types[] = {
        "application/json",         "application/json-rpc", "application/jsonrequest",
        "application/graphql+json", "text/plain",
    };
    struct strings parts = text_split(arena, content->type != NULL ? content->type : "", ';');
    bool known = false;

    if (!text_empty(content->encoding) && strcasecmp(content->encoding, "identity") != 0)
        return refuse(error, "its body is compressed: send it without Content-Encoding");

    for (size_t i = 0; parts.count > 0 && i < COUNT(types); i++)
        known = known || strcasecmp(parts.items[0], types[i]) == 0;
    for (size_t i = 1; i < parts.count; i++)
        known = known && (strcasecmp(parts.items[i], "charset=utf-8") == 0 ||
                          strcasecmp(parts.items[i], "charset=\"utf-8\"") == 0);
    return known ? 0 : refuse(error, "it needs \"Content-Type: application/json\", in UTF-8");
}

/* A server's front may route by MCP's copies of the method and the tool in headers. */
static int
check_copies(const struct policy_content *content, const char *method, const char *tool,
             struct error *error)
{
    if (!text_empty(content->mcp_method) && !text_equal(content->mcp_method, method))
        return refuse(error, "its header Mcp-Method differs from its body");
    if (tool != NULL && !text_empty(content->mcp_name) && !text_equal(content->mcp_name, tool) &&
        text_after(content->mcp_name, "=?base64?") == NULL)
        return refuse(error, "its header Mcp-Name differs from its body");
    return 0;
}

static int
read_tool(json_t *request, const char **tool, struct error *error)
{
    json_t *parameters;

    if (envelope_member(request, "params", &parameters, error) < 0 ||
        envelope_text(parameters, "name", tool, error) < 0)
        return -1;
    return text_empty(*tool) ? refuse(error, "it calls a tool without naming it") : 0;
}

static int
read_rpc(json_t *request, enum protocol protocol, const struct policy_content *content,
         struct calls *calls, struct error *error)
{
    bool is_reply =
        json_object_get(request, "result") != NULL || json_object_get(request, "error") != NULL;
    const char *method, *tool = NULL;

    if (envelope_text(request, "method", &method, error) < 0)
        return -1;

    /* An MCP server may put questions to its client. */
    if (method == NULL && is_reply && protocol == PROTOCOL_MCP)
        return check_copies(content, "", NULL, error);
    if (text_empty(method))
        return refuse(error, "it names no method");

    if (protocol == PROTOCOL_MCP &&
        ((strcasecmp(method, PROTOCOL_TOOL_METHOD) == 0 && read_tool(request, &tool, error) < 0) ||
         check_copies(content, method, tool, error) < 0))
        return -1;
    return calls_add(calls, method, tool != NULL ? tool : "", error);
}

static int
read_post(enum protocol protocol, const struct target *target, const struct policy_content *content,
          struct calls *calls, struct error *error)
{
    if (check_headers(calls->arena, content, error) < 0)
        return -1;
    for (size_t i = 0; protocol_is_rpc(protocol) && i < target->n_parameters; i++) {
        if (strcasecmp(target->parameters[i].name, "method") == 0)
            return refuse(error, "its URL names a method too");
    }

    cleanup_json json_t *body = envelope_parse(*content->body, error);
    if (body == NULL)
        return -1;

    calls->is_batch = json_is_array(body);
    size_t count = calls->is_batch ? json_array_size(body) : 1;
    if (count == 0 || count > CALLS_MAX_BATCH)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a batch must have from 1 to %d requests",
                         CALLS_MAX_BATCH);

    make_room(calls, count);
    for (size_t i = 0; i < count; i++) {
        json_t *request = calls->is_batch ? json_array_get(body, i) : body;

        if ((protocol == PROTOCOL_GRAPHQL ? calls_read_graphql(request, target, calls, error)
                                          : read_rpc(request, protocol, content, calls, error)) < 0)
            return -1;
    }
    return 0;
}

static int
read_message(const struct policy_content *content, struct calls *calls, struct error *error)
{
    if (content->is_binary)
        return refuse(error, "it is binary");

    cleanup_json json_t *message = envelope_parse(*content->body, error);
    return message != NULL ? calls_read_graphql_message(message, calls, error) : -1;
}

int
calls_read(enum protocol protocol, const char *method, const struct target *target,
           const struct policy_content *content, struct calls *calls, struct error *error)
{
    bool is_get = text_equal(method, "GET");

    make_room(calls, 1);
    if (protocol == PROTOCOL_WEBSOCKET)
        return read_message(content, calls, error);
    if (text_equal(method, "POST"))
        return read_post(protocol, target, content, calls, error);

    if (content->body->size > 0)
        return refuse(error, "only a POST may have a body");
    if (protocol == PROTOCOL_GRAPHQL && is_get)
        return calls_read_graphql_url(target, calls, error);

    /* One opens the stream from the server, and the other ends the session. */
    if (protocol == PROTOCOL_MCP && (is_get || text_equal(method, "DELETE")))
        return 0;
    return refuse(error, "the protocol does not use this method");
}
