#include "gateway/provider/verify.h"

#include "base/text.h"
#include "drivers/http.h"
#include "drivers/json.h"
#include "policy/glob.h"
#include "proto/wire.h"

#define OPENAI EGRESS__INFERENCE_API__INFERENCE_API_OPENAI
#define ANTHROPIC EGRESS__INFERENCE_API__INFERENCE_API_ANTHROPIC
#define GREETING "\"messages\": [{\"role\": \"user\", \"content\": \"ping\"}]"

/* Each is tried only if the server did not understand the one before. */
static const struct probe {
    Egress__InferenceApi api;
    const char *protocol;
    const char *path;
    const char *body;
} probes[] = {
    { OPENAI, "openai_chat_completions", "/chat/completions",
      "{" GREETING ", \"max_completion_tokens\": 32}" },
    { OPENAI, "openai_chat_completions", "/chat/completions",
      "{" GREETING ", \"max_tokens\": 32}" },
    { OPENAI, "openai_responses", "/responses",
      "{\"input\": \"ping\", \"max_output_tokens\": 32}" },
    { OPENAI, "openai_completions", "/completions", "{\"prompt\": \"ping\", \"max_tokens\": 32}" },
    { OPENAI, "openai_embeddings", "/embeddings", "{\"input\": \"ping\"}" },
    { ANTHROPIC, "anthropic_messages", "/messages", "{" GREETING ", \"max_tokens\": 32}" },
};

/* As nacre-egress has it: a version in the base URL takes the place of /v1. */
static const char *
url_of(const char *base, const struct probe *probe, struct arena *arena)
{
    const char *path = strchrnul(strstr(base, "://") + strlen("://"), '/');
    bool has_version =
        glob_match("**/v[0-9]*", path, '/') || glob_match("**/v[0-9]*/openai", path, '/');

    return arena_printf(arena, "%s%s%s", base, has_version ? "" : "/v1", probe->path);
}

static struct strings
headers_of(const Egress__InferenceRoute *route, struct arena *arena)
{
    const char *name = route->api == ANTHROPIC ? "x-api-key: " : "Authorization: Bearer ";
    struct strings headers = { 0 };

    strings_add(&headers, arena, "Content-Type: application/json");
    if (route->api == ANTHROPIC)
        strings_add(&headers, arena, "anthropic-version: 2023-06-01");

    /* Not with arena_printf, whose own copy is not wiped. */
    char *key = arena_alloc(arena, 1, strlen(name) + strlen(route->api_key) + 1);
    stpcpy(stpcpy(key, name), route->api_key);
    if (!text_empty(route->api_key))
        strings_add(&headers, arena, key);
    return headers;
}

static struct slice
body_of(const struct probe *probe, const char *model, struct arena *arena)
{
    json_auto_t *body = must_allocate(json_loads(probe->body, 0, NULL));

    json_object_set_new(body, "model", json_string(model));
    cleanup_free char *text = must_allocate(json_dumps(body, JSON_COMPACT));
    return (struct slice){ arena_copy(arena, text, strlen(text)), strlen(text) };
}

static bool
is_misunderstanding(int status)
{
    return status == 400 || status == 404 || status == 405 || status == 422;
}

static void
explain(const struct http_response *response, const char *key, struct error *error)
{
    struct slice body = { response->body.data, response->body.size };
    json_auto_t *document = json_parse(body, "the answer", error);
    const char *said = json_text_at(document, "error.message");
    const char *advice = "check that the server is healthy";

    if (is_misunderstanding(response->status))
        advice = "check the model, and the provider's type and base URL";
    else if (response->status == 401 || response->status == 403)
        advice = "check the provider's key";
    else if (response->status == 429)
        advice = "check the account's quota";

    /* Servers quote a key that they refuse, whole or in part. */
    if (!is_misunderstanding(response->status) || (!text_empty(key) && strstr(said, key) != NULL))
        said = "";
    error_set(error, ERROR_FAILED_PRECONDITION, "it answered %d%s%.300s; %s", response->status,
              text_empty(said) ? "" : ": ", said, advice);
}

ValidatedEndpoint *
verify_route(const Egress__InferenceRoute *route, const atomic_bool *cancelled, struct arena *arena,
             struct error *error)
{
    cleanup_http struct http *http = http_open();
    cleanup_response struct http_response response = { 0 };
    const char *authority = getenv("SSL_CERT_FILE");
    struct http_request request = {
        .method = "POST",
        .tls.authority = text_empty(authority) ? NULL : authority,
        .headers = headers_of(route, arena),
        .silence_ms = VERIFY_SILENCE_MS,
        .cancelled = cancelled,
    };
    size_t tried = 0;

    for (const struct probe *probe = probes; probe < probes + COUNT(probes); probe++) {
        if (probe->api != route->api)
            continue;

        request.url = url_of(route->base_url, probe, arena);
        request.body = body_of(probe, route->model, arena);
        if (http_send(http, &request, &response, error) < 0)
            break;

        if (response.status / 100 == 2) {
            ValidatedEndpoint *endpoint = wire_new(arena, &validated_endpoint__descriptor);

            endpoint->url = request.url;
            endpoint->protocol = probe->protocol;
            return endpoint;
        }

        /* Of several misunderstandings, the first is about the request that most users make. */
        if (tried++ == 0 || !is_misunderstanding(response.status))
            explain(&response, route->api_key, error);
        if (!is_misunderstanding(response.status))
            break;
    }

    const struct error cause = *error;
    error_set(error, ERROR_FAILED_PRECONDITION,
              "cannot verify the model \"%s\" at %s: %s. To save the route all the same, add "
              "--no-verify",
              route->model, route->base_url, cause.message);
    return NULL;
}
