#include "gateway/provider/endpoints.h"

#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "drivers/http.h"
#include "policy/address.h"
#include "policy/glob.h"
#include "policy/target.h"
#include "proto/wire.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

/* What OpenShell's guides call the gateway's own machine. */
#define GATEWAY_HOST "host.openshell.internal"

static bool
skip_scheme(const char **text, const char *scheme)
{
    bool present = strncasecmp(*text, scheme, strlen(scheme)) == 0;

    *text += present ? strlen(scheme) : 0;
    return present;
}

static int
parse_authority(char *authority, struct arena *arena, Egress__CredentialEndpoint *endpoint,
                struct error *error)
{
    char *colon = strrchr(authority, ':');
    uint64_t port = endpoint->allow_plain ? HTTP_PORT : HTTPS_PORT;
    char host[HOST_SIZE];

    if (colon != NULL && strchr(colon, ']') == NULL) {
        *colon = '\0';
        if (number_parse(colon + 1, 1, UINT16_MAX, &port, error) < 0)
            return error_wrap(error, "the port");
    }
    if (host_normalize_pattern(authority, host, error) < 0)
        return -1;

    endpoint->host = arena_strdup(arena, host);
    endpoint->port = (uint32_t)port;
    return 0;
}

static int
parse_path(const char *path, struct arena *arena, Egress__CredentialEndpoint *endpoint,
           struct error *error)
{
    if (text_empty(path) || text_equal(path, "/"))
        return 0;
    if (strpbrk(path, "?# ") != NULL || !text_equal(text_escaped(arena, path), path))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "a path cannot hold a query, a fragment, a space or a control character");

    endpoint->path = path;
    return glob_check(path, error);
}

static Egress__CredentialEndpoint *
parse_endpoint(const char *text, struct arena *arena, struct error *error)
{
    Egress__CredentialEndpoint *endpoint =
        wire_new(arena, &egress__credential_endpoint__descriptor);

    endpoint->allow_plain = skip_scheme(&text, "http://");
    if (!endpoint->allow_plain)
        skip_scheme(&text, "https://");

    /* Checked first, so that no error repeats a password. */
    size_t length = strcspn(text, "/");
    if (memchr(text, '@', length) != NULL) {
        error_set(error, ERROR_INVALID_ARGUMENT, "it cannot hold a user name");
        return NULL;
    }

    if (parse_authority(arena_copy(arena, text, length), arena, endpoint, error) < 0 ||
        parse_path(text + length, arena, endpoint, error) < 0)
        return NULL;
    return endpoint;
}

/* No one pattern matches both a path and what is below it. There is room for two. */
static void
add_endpoint(struct endpoints *endpoints, Egress__CredentialEndpoint *endpoint, struct arena *arena)
{
    const char *path = endpoint->path;

    endpoints->items[endpoints->count++] = endpoint;
    if (text_empty(path) || strchr(path, '*') != NULL)
        return;

    if (!text_ends_with(path, "/"))
        endpoint = endpoints->items[endpoints->count++] = wire_copy(endpoint, arena);
    endpoint->path = arena_printf(arena, "%s%s**", path, text_ends_with(path, "/") ? "" : "/");
}

int
endpoints_parse(const char *text, struct arena *arena, struct endpoints *endpoints,
                struct error *error)
{
    struct strings words = text_split(arena, text, ',');

    if (words.count > ENDPOINTS_MAX_COUNT)
        return error_set(error, ERROR_INVALID_ARGUMENT, "over the limit of %d endpoints",
                         ENDPOINTS_MAX_COUNT);

    struct endpoints parsed = {
        .items = arena_alloc(arena, 2 * words.count, sizeof(Egress__CredentialEndpoint *)),
    };
    for (size_t i = 0; i < words.count; i++) {
        Egress__CredentialEndpoint *endpoint = parse_endpoint(words.items[i], arena, error);

        if (endpoint == NULL)
            return error_wrap(error, "endpoint %zu is not [http://]HOST[:PORT][/PATH]", i + 1);
        add_endpoint(&parsed, endpoint, arena);
    }

    *endpoints = parsed;
    return 0;
}

struct endpoints
endpoints_of_rule(NetworkEndpoint *const *sources, size_t count, struct arena *arena)
{
    size_t n_ports = 0;

    for (size_t i = 0; i < count; i++)
        n_ports += sources[i]->n_ports;

    struct endpoints endpoints = { arena_alloc(arena, 2 * n_ports, sizeof(void *)), 0 };
    for (size_t i = 0; i < count; i++) {
        const char *path = sources[i]->path;

        for (size_t j = 0; j < sources[i]->n_ports && !text_empty(sources[i]->host); j++) {
            Egress__CredentialEndpoint *endpoint =
                wire_new(arena, &egress__credential_endpoint__descriptor);

            endpoint->host = sources[i]->host;
            endpoint->port = sources[i]->ports[j];
            endpoint->allow_plain = endpoint->port == HTTP_PORT;
            endpoint->path = path;
            endpoints.items[endpoints.count++] = endpoint;

            if (text_ends_with(path, "/**") && strlen(path) > strlen("/**")) {
                endpoint = endpoints.items[endpoints.count++] = wire_copy(endpoint, arena);
                endpoint->path = arena_copy(arena, path, strlen(path) - strlen("/**"));
            }
        }
    }
    return endpoints;
}

const char *
endpoints_base_url(const char *text, struct arena *arena, struct error *error)
{
    struct address address;
    struct url url;

    if (strpbrk(text, "?#*,") != NULL) {
        error_set(error, ERROR_INVALID_ARGUMENT, "a base URL cannot hold any of ? # * ,");
        return NULL;
    }
    if (url_parse(arena, text, strlen(text), &url, error) < 0)
        return NULL;

    const char *host = text_equal(url.host, GATEWAY_HOST) ? "127.0.0.1" : url.host;
    if (strchr(host, ':') != NULL)
        host = arena_printf(arena, "[%s]", host);
    if (url.port != (url.secure ? HTTPS_PORT : HTTP_PORT))
        host = arena_printf(arena, "%s:%u", host, url.port);

    const char *path = url.target.path;
    const char *base = arena_printf(arena, "%s://%s%.*s", url.secure ? "https" : "http", host,
                                    (int)strlen(path) - text_ends_with(path, "/"), path);

    if (address_parse(url.host, &address) && address_classify(&address) == ADDRESS_FORBIDDEN &&
        !http_is_loopback(base)) {
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "%s is a link-local or reserved address; this machine is 127.0.0.1", url.host);
        return NULL;
    }
    return base;
}
