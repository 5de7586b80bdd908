/* Libraries: egress */

/* A byte picks the endpoint. The first line is the target, and each other one is a field. */
#include <assert.h>

#include "base/text.h"
#include "egress/rules/secrets.h"
#include "egress/rules/settings.h"
#include "egress/rules/signing.h"
#include "egress/rules/sigv4.h"
#include "http/http1.h"

#define HOST "s3.eu-west-1.amazonaws.com"
#define MAX_FIELDS 32

/* No head may hold this byte, so a head that reads back does not hold the key. */
#define KEY "key\x7f"

/* A line's first byte picks what comes before the rest of it. */
static const char *const openings[] = {
    "",
    "Authorization: ",
    "Content-Length: 1",
    "Content-Type: ",
    "X-Amz-A: ",
    "x-amz-a: a \t ",
    "X-Amz-Content-Sha256: STREAMING-",
    "X-Amz-Content-Sha256: STREAMING-UNSIGNED-PAYLOAD-TRAILER",
    "X-Amz-Content-Sha256: UNSIGNED-PAYLOAD",
    "X-Amz-Date: ",
    "X-Amz-Security-Token: ",
    "X-Key: openshell:resolve:env:AWS_SECRET_ACCESS_KEY",
};

static void
configure(void)
{
    static const char *const secrets[][2] = {
        { "openshell:resolve:env:AWS_ACCESS_KEY_ID", "id" },
        { "openshell:resolve:env:AWS_SECRET_ACCESS_KEY", KEY },
        { "openshell:resolve:env:AWS_SESSION_TOKEN", "token" },
    };
    Egress__CredentialEndpoint endpoint = EGRESS__CREDENTIAL_ENDPOINT__INIT, *only = &endpoint;
    Egress__Credential credentials[COUNT(secrets)], *list[COUNT(secrets)];
    Egress__Configure source = EGRESS__CONFIGURE__INIT;
    struct error error;

    endpoint.host = HOST;
    endpoint.port = 443;
    for (size_t i = 0; i < COUNT(secrets); i++) {
        egress__credential__init(list[i] = &credentials[i]);
        list[i]->placeholder = secrets[i][0];
        list[i]->secret = secrets[i][1];
        list[i]->only_signs = true;
        list[i]->endpoints = &only;
        list[i]->n_endpoints = 1;
    }
    source.credentials = list;
    source.n_credentials = COUNT(list);
    assert(settings_replace(&source, &error) == 0);
}

static bool
read_whole(struct buffer *text, struct arena *arena, struct head *head)
{
    struct http1_reader reader = { 0 };
    struct error error;

    return http1_read_head(&reader, HTTP1_REQUEST, text, arena, head, &error) == 1 &&
           text->size == 0;
}

static bool
make_request(char *rest, struct arena *arena, struct head *request)
{
    cleanup_buffer struct buffer text = { 0 };

    buffer_printf(&text, "PUT /%s HTTP/1.1\r\nHost: " HOST "\r\n", strsep(&rest, "\n"));
    for (const char *line; !text_empty(line = strsep(&rest, "\n"));)
        buffer_printf(&text, "%s%s\r\n", openings[(uint8_t)line[0] % COUNT(openings)], line + 1);
    buffer_append_text(&text, "\r\n");
    return read_whole(&text, arena, request) && request->fields.count <= MAX_FIELDS;
}

/* A server finds one signature, which is ours, and which covers each of AWS's fields. */
static void
check_sent(struct plan *plan)
{
    cleanup_buffer struct buffer text = { 0 };
    struct head head;
    size_t n_ours = 0;

    http1_write_head(&text, &plan->head);
    assert(read_whole(&text, &plan->arena, &head));

    const char *names = text_after(fields_get(&head.fields, "authorization"), "AWS4-HMAC-SHA256 ");
    assert(names != NULL && text_equal(fields_get(&head.fields, "x-amz-security-token"), "token"));

    for (size_t i = 0; i < head.fields.count; i++) {
        const char *name = head.fields.items[i].name;

        n_ours += strcasecmp(name, "authorization") == 0 || strcasecmp(name, "x-amz-date") == 0 ||
                  strcasecmp(name, "x-amz-content-sha256") == 0;
        if (strcasestr(name, "x-amz-") == name)
            assert(strcasestr(names, arena_printf(&plan->arena, ";%s", name)) != NULL);
    }
    assert(n_ours == 3);
}

static const char *
sign(struct plan *plan, const char *service, const char *target)
{
    const struct sigv4 signer = { .key_id = "id", .key = KEY, .service = service, .region = "r" };

    plan->head.target = target;
    sigv4_sign(&signer, &plan->head, plan->body, &plan->arena);
    return fields_get(&plan->head.fields, "authorization");
}

/* The order of parameters does not count, but each of them does, and so does the path. */
static void
check_target(struct plan *plan, const char *service)
{
    struct arena *arena = &plan->arena;
    char *query = arena_printf(arena, strchr(plan->head.target, '?') != NULL ? "%s" : "%s?",
                               plan->head.target);
    const char *path = strsep(&query, "?");
    const char *first = sign(plan, service, arena_printf(arena, "%s?m=1&%s", path, query));

    assert(text_equal(first, sign(plan, service, arena_printf(arena, "%s?%s&m=1", path, query))));
    assert(!text_equal(first, sign(plan, service, arena_printf(arena, "%s?m=2&%s", path, query))));
    assert(!text_equal(first, sign(plan, service, arena_printf(arena, "%s/?m=1&%s", path, query))));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const modes[] = { "sigv4", "sigv4:body", "sigv4:no_body" };
    NetworkEndpoint endpoint = NETWORK_ENDPOINT__INIT;
    struct url url = { .secure = true, .host = HOST, .port = 443 };
    cleanup_arena struct arena arena = { 0 };
    struct ruling ruling;
    struct error error;
    struct head request;

    if (size == 0)
        return 0;
    if (settings.source == NULL)
        configure();
    endpoint.credential_signing = modes[data[0] % COUNT(modes)];
    endpoint.signing_service = data[0] & 1 ? "s3" : "bedrock";

    char *text = arena_copy(&arena, data + 1, size - 1);
    const char *region = sigv4_region(&arena, text);
    assert(region == NULL || strstr(text, region) != NULL || text_equal(region, "us-east-1"));

    if (!make_request(text, &arena, &request) ||
        target_parse(&arena, request.target, strlen(request.target), &url.target, &error) < 0)
        return 0;

    struct plan plan = {
        .head = { .method = request.method, .authority = HOST, .length = request.length },
        .body = { data, size },
    };
    if (secrets_put_in(&url, &request, &plan, &ruling) == 0 &&
        signing_apply(&endpoint, &url, &request, true, &plan, &ruling) == 0) {
        check_sent(&plan);
        check_target(&plan, endpoint.signing_service);
    }
    arena_free(&plan.arena);
    return 0;
}
