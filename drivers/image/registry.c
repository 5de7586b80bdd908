#include "drivers/image/registry.h"

#include "base/base64.h"
#include "base/text.h"
#include "drivers/image/challenge.h"
#include "drivers/image/credentials.h"
#include "drivers/json.h"

#define ACCEPT                                                    \
    "Accept: application/vnd.oci.image.index.v1+json, "           \
    "application/vnd.oci.image.manifest.v1+json, "                \
    "application/vnd.docker.distribution.manifest.list.v2+json, " \
    "application/vnd.docker.distribution.manifest.v2+json, */*"

enum {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_TOO_MANY_REQUESTS = 429,
};

static const char *
find_file(struct arena *arena, const char *folder, const char *registry, const char *name)
{
    const char *path = arena_printf(arena, "%s/certs.d/%s/%s", folder, registry, name);

    return access(path, F_OK) == 0 ? path : NULL;
}

/* Where Docker and Podman look. */
static struct http_tls
find_certificates(struct arena *arena, const char *registry)
{
    const char *folders[] = { credentials_docker_folder(arena), "/etc/docker", "/etc/containers" };
    struct http_tls tls = { .with_system = true };

    for (size_t i = 0; i < COUNT(folders) && tls.authority == NULL && tls.key == NULL; i++) {
        tls.authority = find_file(arena, folders[i], registry, "ca.crt");
        tls.certificate = find_file(arena, folders[i], registry, "client.cert");
        tls.key = find_file(arena, folders[i], registry, "client.key");
    }
    return tls;
}

int
registry_open(struct registry *registry, struct driver_job *job, const char *name,
              struct error *error)
{
    if (reference_parse(&registry->reference, &job->arena, name, error) < 0)
        return -1;

    registry->job = job;
    registry->http = http_open();
    registry->tls = find_certificates(&job->arena, registry->reference.registry);
    return 0;
}

void
registry_close(struct registry *registry)
{
    http_close(&registry->http);
}

static int
send_request(struct registry *registry, struct http_request request, const char *authorization,
             struct http_response *response, struct error *error)
{
    if (authorization != NULL)
        strings_add(&request.headers, &registry->job->arena, authorization);
    request.tls = registry->tls;
    request.cancelled = &registry->job->cancelled;
    return http_send(registry->http, &request, response, error);
}

static int
explain_status(const struct registry *registry, const struct http_response *response,
               struct error *error)
{
    const char *host = registry->reference.registry;
    struct slice body = { response->body.data, response->body.size };
    json_auto_t *document = json_parse(body, "", error);
    const char *words = json_text_at(json_array_get(json_at(document, "errors"), 0), "message");

    switch (response->status) {
    case STATUS_NOT_FOUND:
        return error_set(error, ERROR_NOT_FOUND, "not found at %s: check its name and tag", host);
    case STATUS_UNAUTHORIZED:
    case STATUS_FORBIDDEN:
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "access denied (%d): either it does not exist, or %s: run `docker login "
                         "%s` or `podman login %s` as the gateway's user",
                         response->status,
                         registry->has_login ? "the saved login is refused" : "it needs a login",
                         host, host);
    case STATUS_TOO_MANY_REQUESTS:
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "%s limits the rate of pulls: wait, or log in to it: %.300s", host, words);
    default:
        return error_set(error, ERROR_UNAVAILABLE, "%s answered with status %d: %.300s", host,
                         response->status, text_empty(words) ? "it gave no reason" : words);
    }
}

static const char *
basic_authorization(struct arena *arena, const struct credentials *login)
{
    if (login->user == NULL || login->password == NULL)
        return NULL;

    const char *pair = arena_printf(arena, "%s:%s", login->user, login->password);
    cleanup_buffer struct buffer digits = { 0 };

    base64_encode(&digits, pair, strlen(pair), BASE64_STANDARD);
    return arena_printf(arena, "Authorization: Basic %s", buffer_text(&digits));
}

static struct http_request
token_request(const struct registry *registry, const struct challenge *challenge,
              const struct credentials *login)
{
    struct arena *arena = &registry->job->arena;
    const char *scope = arena_printf(arena, "repository:%s:pull", registry->reference.repository);
    const char *query =
        arena_printf(arena, "service=%s&scope=%s", http_escape(arena, challenge->service),
                     http_escape(arena, scope));

    if (login->identity_token == NULL) {
        char separator = strchr(challenge->realm, '?') != NULL ? '&' : '?';

        return (struct http_request){
            .url = arena_printf(arena, "%s%c%s", challenge->realm, separator, query),
            .follow_redirects = true,
        };
    }

    /* A redirect would take the form along. */
    const char *form =
        arena_printf(arena, "%s&grant_type=refresh_token&client_id=nacre&refresh_token=%s", query,
                     http_escape(arena, login->identity_token));
    return (struct http_request){ .method = "POST",
                                  .url = challenge->realm,
                                  .body = { (const uint8_t *)form, strlen(form) } };
}

static bool
is_loopback(const struct registry *registry)
{
    return http_is_loopback(
        arena_printf(&registry->job->arena, "http://%s/", registry->reference.registry));
}

static int
fetch_token(struct registry *registry, const struct challenge *challenge,
            const struct credentials *login, struct error *error)
{
    struct arena *arena = &registry->job->arena;
    const char *basic = login->identity_token == NULL ? basic_authorization(arena, login) : NULL;
    cleanup_response struct http_response response = { 0 };

    if (text_after(challenge->realm, "https://") == NULL &&
        !(is_loopback(registry) && http_is_loopback(challenge->realm)))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the registry's token service, \"%.200s\", does not use HTTPS",
                         challenge->realm);

    if (send_request(registry, token_request(registry, challenge, login), basic, &response, error) <
        0)
        return error_wrap(error, "the token service %.200s", challenge->realm);
    if (response.status != STATUS_OK)
        return explain_status(registry, &response, error);

    json_auto_t *answer = json_parse((struct slice){ response.body.data, response.body.size },
                                     "the token service's answer", error);
    if (answer == NULL)
        return -1;

    const char *token = json_text_at(answer, "token");
    registry->authorization =
        arena_printf(arena, "Authorization: Bearer %s",
                     text_empty(token) ? json_text_at(answer, "access_token") : token);
    return 0;
}

static int
log_in(struct registry *registry, const struct http_response *refusal, struct error *error)
{
    struct arena *arena = &registry->job->arena;
    const char *header = http_header(refusal, arena, "WWW-Authenticate");
    struct challenge challenge = challenge_parse(arena, header != NULL ? header : "");
    struct credentials login = { 0 };

    int found = credentials_find(&login, arena, &registry->reference, error);
    if (found < 0)
        return -1;
    registry->has_login = found > 0;

    if (challenge.scheme == CHALLENGE_BEARER)
        return fetch_token(registry, &challenge, &login, error);
    if (challenge.scheme != CHALLENGE_BASIC || !registry->has_login)
        return explain_status(registry, refusal, error);

    registry->authorization = basic_authorization(arena, &login);
    return 0;
}

static int
send_by(struct registry *registry, const char *scheme, struct http_request request,
        struct http_response *response, struct error *error)
{
    struct arena *arena = &registry->job->arena;
    const struct reference *reference = &registry->reference;

    request.url = arena_printf(arena, "%s://%s/v2/%s/%s", scheme, reference_api_host(reference),
                               reference->repository, request.url);
    strings_add(&request.headers, arena, ACCEPT);

    int result = send_request(registry, request, registry->authorization, response, error);
    if (result == 0 || response->status != 0)
        registry->scheme = scheme;
    return result;
}

/* The request's URL is a path in the repository. */
static int
ask(struct registry *registry, struct http_request request, struct http_response *response,
    struct error *error)
{
    const char *host = registry->reference.registry;

    if (registry->scheme != NULL)
        return send_by(registry, registry->scheme, request, response, error);
    if (send_by(registry, "https", request, response, error) == 0)
        return 0;
    if (error->code != ERROR_UNAVAILABLE || registry->scheme != NULL)
        return -1;

    /* A server that does speak TLS answers plain HTTP with a 400, and the first error stands. */
    const struct error cause = *error;
    if (is_loopback(registry)) {
        int result = send_by(registry, "http", request, response, error);

        if (result == 0 ? response->status != STATUS_BAD_REQUEST : error->code != ERROR_UNAVAILABLE)
            return result;
    }

    if (strstr(cause.message, "certificate") != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "%s: to trust a private CA, save it as ~/.docker/certs.d/%s/ca.crt",
                         cause.message, host);
    return error_set(error, cause.code, "cannot reach %s: %s", host, cause.message);
}

int
registry_get(struct registry *registry, const char *path,
             int (*receive)(void *context, struct slice piece, struct error *), void *context,
             struct error *error)
{
    const struct http_request request = {
        .url = path, .follow_redirects = true, .receive = receive, .context = context
    };
    cleanup_response struct http_response response = { 0 };

    if (ask(registry, request, &response, error) < 0)
        return -1;

    /* This also renews a token that has run out during a long pull. */
    if (response.status == STATUS_UNAUTHORIZED && !response.redirected &&
        (log_in(registry, &response, error) < 0 || ask(registry, request, &response, error) < 0))
        return -1;
    return response.status == STATUS_OK ? 0 : explain_status(registry, &response, error);
}
