#include "oidc/discovery.h"

#include "base/text.h"
#include "drivers/http.h"

static int
length_without_slashes(const char *url)
{
    size_t length = strlen(url);

    while (length > 0 && url[length - 1] == '/')
        length--;
    return (int)length;
}

bool
discovery_is_same_issuer(const char *one, const char *other)
{
    int length = length_without_slashes(one);

    return length == length_without_slashes(other) && strncmp(one, other, (size_t)length) == 0;
}

static json_t *
ask(struct http_request *request, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_http struct http *http = http_open();
    cleanup_response struct http_response response = { 0 };
    const char *authority = getenv("SSL_CERT_FILE");
    bool is_post = request->method != NULL;

    request->tls.authority = text_empty(authority) ? NULL : authority;
    request->silence_ms = DISCOVERY_SILENCE_MS;
    strings_add(&request->headers, &arena, "Accept: application/json");
    if (is_post)
        strings_add(&request->headers, &arena, "Content-Type: application/x-www-form-urlencoded");
    if (http_send(http, request, &response, error) < 0)
        return NULL;

    struct slice body = { (const uint8_t *)buffer_text(&response.body), response.body.size };
    json_t *answer = body.size > DISCOVERY_MAX_ANSWER ? NULL : json_parse(body, "it", error);
    if (json_is_object(answer) && (is_post || response.status == 200))
        return answer;

    /* The parser's own message would quote the answer, which may hold a token. */
    json_decref(answer);
    error_set(error, ERROR_UNAVAILABLE, "%s answered %d%s", request->url, response.status,
              response.status == 200 ? ", but not with a JSON object of up to 1 MiB" : "");
    return NULL;
}

json_t *
discovery_get(const char *url, struct error *error)
{
    return ask(&(struct http_request){ .url = url, .follow_redirects = true }, error);
}

json_t *
discovery_post(const char *url, const char *form, struct error *error)
{
    struct slice body = { (const uint8_t *)form, strlen(form) };

    return ask(&(struct http_request){ .method = "POST", .url = url, .body = body }, error);
}

json_t *
discovery_fetch(const char *issuer, struct error *error)
{
    cleanup_free char *url =
        xasprintf("%.*s/.well-known/openid-configuration", length_without_slashes(issuer), issuer);
    json_auto_t *description = discovery_get(url, error);

    if (description == NULL)
        return NULL;
    if (discovery_is_same_issuer(issuer, json_text_at(description, "issuer")))
        return json_incref(description);

    error_set(error, ERROR_FAILED_PRECONDITION,
              "the provider at %s calls itself \"%.256s\"; give that as the issuer", issuer,
              json_text_at(description, "issuer"));
    return NULL;
}

const char *
discovery_endpoint(const json_t *description, const char *key, struct error *error)
{
    const char *url = json_text_at(description, key);
    bool is_secure = text_after(json_text_at(description, "issuer"), "http://") == NULL;

    if (text_after(url, "https://") != NULL || (!is_secure && text_after(url, "http://") != NULL))
        return url;

    error_set(error, ERROR_FAILED_PRECONDITION, "the provider names no %s%s", key,
              text_empty(url) ? "" : " on https");
    return NULL;
}
