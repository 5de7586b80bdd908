#include "egress/rules/inference.h"

#include <ctype.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/text.h"
#include "egress/rules/settings.h"
#include "policy/glob.h"

#define OPENAI EGRESS__INFERENCE_API__INFERENCE_API_OPENAI
#define ANTHROPIC EGRESS__INFERENCE_API__INFERENCE_API_ANTHROPIC
#define DEFAULT_TIMEOUT_SECONDS 60

/* The key opens more than this, such as the account's files and bills. */
static const struct call {
    Egress__InferenceApi api;
    const char *method;
    const char *path; /* after /v1 */
} calls[] = {
    { OPENAI, "POST", "/chat/completions" },
    { OPENAI, "POST", "/completions" },
    { OPENAI, "POST", "/responses" },
    { OPENAI, "POST", "/embeddings" },
    { OPENAI, "GET", "/models" },
    { OPENAI, "GET", "/models/**" },
    { ANTHROPIC, "POST", "/messages" },
    { ANTHROPIC, "POST", "/messages/count_tokens" },
    { ANTHROPIC, "GET", "/models" },
    { ANTHROPIC, "GET", "/models/**" },
};

static const char *const offered[] = {
    [OPENAI] = "the OpenAI API: POST /v1/chat/completions, /v1/completions, /v1/responses and "
               "/v1/embeddings, and GET /v1/models",
    [ANTHROPIC] = "the Anthropic API: POST /v1/messages and /v1/messages/count_tokens, and GET "
                  "/v1/models",
};

/* Without Accept-Encoding, a stream is plain text that an error can be added to. */
static const char *const passed_fields[] = {
    "accept", "anthropic-beta", "anthropic-version", "openai-beta", "user-agent",
};

static bool
is_offered(Egress__InferenceApi api, const char *method, const char *path)
{
    for (size_t i = 0; i < COUNT(calls); i++) {
        if (calls[i].api == api && text_equal(calls[i].method, method) &&
            glob_match(calls[i].path, path, '/'))
            return true;
    }
    return false;
}

/* `rest` is what follows /v1 in the request's target. */
static char *
join_target(struct arena *arena, const struct target *base, const char *rest)
{
    char *prefix = arena_strdup(arena, base->path);
    const char *query = base->text + strlen(base->path);

    if (text_ends_with(prefix, "/"))
        prefix[strlen(prefix) - 1] = '\0';

    /* As in /v1, or Google's /v1beta/openai. */
    bool has_version =
        glob_match("**/v[0-9]*", prefix, '/') || glob_match("**/v[0-9]*/openai", prefix, '/');
    const char *joint = *query == '\0' ? "" : strchr(rest, '?') != NULL ? "&" : "?";
    return arena_printf(arena, "%s%s%s%s%s", prefix, has_version ? "" : "/v1", rest, joint,
                        query + (*query != '\0'));
}

static void
add_fields(const Egress__InferenceRoute *route, const struct head *request, struct plan *plan)
{
    struct fields *fields = &plan->head.fields;
    struct arena *arena = &plan->arena;

    for (size_t i = 0; i < request->fields.count; i++) {
        const struct field *field = &request->fields.items[i];

        for (size_t j = 0; j < COUNT(passed_fields); j++) {
            if (strcasecmp(field->name, passed_fields[j]) == 0)
                fields_add(fields, arena, field->name, field->value);
        }
    }

    if (text_equal(request->method, "POST"))
        fields_add(fields, arena, "Content-Type", "application/json");
    if (route->api == ANTHROPIC && fields_get(fields, "anthropic-version") == NULL)
        fields_add(fields, arena, "anthropic-version", "2023-06-01");

    if (text_empty(route->api_key))
        return;
    if (route->api == ANTHROPIC)
        fields_add(fields, arena, "x-api-key", arena_strdup(arena, route->api_key));
    else
        fields_add(fields, arena, "Authorization",
                   arena_printf(arena, "Bearer %s", route->api_key));
}

int
inference_plan(const struct url *url, const struct head *request, struct plan *plan,
               struct ruling *ruling)
{
    const Egress__InferenceRoute *route = settings.source->inference;
    const struct url *base = &settings.inference_url;
    size_t skipped = text_after(url->target.path, "/v1/") != NULL ? strlen("/v1") : 0;

    if (!is_offered(route->api, request->method, url->target.path + skipped))
        return ruling_set(ruling, RULING_DENIED, INFERENCE_HOST " serves only %s",
                          offered[route->api == ANTHROPIC ? ANTHROPIC : OPENAI]);
    if (!message_is_text(route->api_key, strlen(route->api_key)))
        return ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                          "the route's key has a line break or another control character: update "
                          "the provider");
    if (route->expires_ms != 0 && route->expires_ms <= clock_wall_ms())
        return ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                          "the route's key has expired: update the provider");

    plan->is_inference = plan->has_secret = true;
    plan->secure = base->secure;
    plan->host = arena_strdup(&plan->arena, base->host);
    plan->port = base->port;
    plan->head.authority =
        authority_format(&plan->arena, base->host, base->port, base->secure ? 443 : 80);
    plan->head.target = join_target(&plan->arena, &base->target, url->target.text + skipped);
    add_fields(route, request, plan);
    return 0;
}

int64_t
inference_timeout_ms(void)
{
    uint32_t seconds = settings.source->inference->timeout_seconds;

    return (int64_t)1000 * (seconds != 0 ? seconds : DEFAULT_TIMEOUT_SECONDS);
}

static const char *
skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* From a string's opening quote to just past its closing one, or NULL. */
static const char *
skip_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\'; at += 2) {
        if (at[1] == '\0')
            return NULL;
    }
    return *at == '"' ? at + 1 : NULL;
}

/* To the comma or brace after a member's value, or NULL. Comments and other quotes are refused. */
static const char *
skip_value(const char *at)
{
    size_t depth = 0;

    while (at != NULL && (depth > 0 || (*at != ',' && *at != '}'))) {
        if (*at == '"') {
            at = skip_string(at);
            continue;
        }

        if (*at == '{' || *at == '[')
            depth++;
        else if (depth > 0 && (*at == '}' || *at == ']'))
            depth--;
        else if (*at == '\0' || (!isalnum((uint8_t)*at) && strchr(",:.+- \t\r\n", *at) == NULL))
            return NULL;
        at++;
    }
    return at;
}

/* Go's decoder ignores case, and routers take `models` for a list to fall back on. */
static bool
names_model(const char *key, size_t size)
{
    if (size > sizeof("\"\"") + strlen("models") * strlen("\\u0000"))
        return false;

    json_t *name = json_loadb(key, size, JSON_DECODE_ANY, NULL);
    bool names = name == NULL || strcasecmp(json_string_value(name), "model") == 0 ||
                 strcasecmp(json_string_value(name), "models") == 0;
    json_decref(name);
    return names;
}

/* Copies the other members, each after a comma. Returns what follows the object, or NULL. */
static const char *
copy_members(const char *at, struct buffer *output)
{
    if (*at != '{')
        return NULL;
    if (*skip_space(at + 1) == '}')
        return skip_space(at + 1) + 1;

    do {
        const char *key = skip_space(at + 1);
        const char *key_end = *key == '"' ? skip_string(key) : NULL;

        at = key_end != NULL && *skip_space(key_end) == ':' ? skip_value(key_end) : NULL;
        if (at == NULL)
            return NULL;
        if (!names_model(key, (size_t)(key_end - key))) {
            buffer_append_text(output, ",");
            buffer_append(output, key, (size_t)(at - key));
        }
    } while (*at == ',');
    return at + 1;
}

static void
append_string(struct buffer *output, const char *text)
{
    json_t *string = must_allocate(json_string(text));
    cleanup_free char *quoted = must_allocate(json_dumps(string, JSON_ENCODE_ANY));

    buffer_append_text(output, quoted);
    json_decref(string);
}

int
inference_set_model(struct buffer *body, const char *model, struct ruling *ruling)
{
    cleanup_buffer struct buffer output = { 0 };
    const char *text = buffer_text(body);

    buffer_append_text(&output, "{\"model\":");
    append_string(&output, model);

    const char *rest = copy_members(skip_space(text_unmarked(text)), &output);
    if (rest == NULL || skip_space(rest) != text + body->size)
        return ruling_set(ruling, RULING_MALFORMED,
                          "the body of an inference request must be a JSON object, not compressed");

    buffer_append_text(&output, "}");
    buffer_consume(body, body->size);
    buffer_move(body, &output, output.size);
    return 0;
}

void
inference_write_error_event(struct buffer *output, const struct ruling *ruling)
{
    buffer_printf(output,
                  "\n\nevent: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"%s\","
                  "\"message\":",
                  ruling_code(ruling));
    append_string(output, ruling->reason);
    buffer_append_text(output, "}}\n\n");
}
