#include "drivers/engine/address.h"

#include "base/number.h"
#include "base/text.h"

#define PLAIN_PORT "2375"
#define TLS_PORT "2376"

static int
refuse_other_host(const char *text, const char *origin, struct error *error)
{
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s is %s, which is not a socket or loopback port of this host; a sandbox "
                     "shares a socket with its gateway, so run the gateway where the engine is",
                     origin, text);
}

static int
set_socket(struct engine_address *address, const char *path, struct error *error)
{
    if (text_empty(path) || strlen(path) >= sizeof(address->socket))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "a socket's path must have 1 to %zu bytes, unlike \"%s\"",
                         sizeof(address->socket) - 1, path);

    *address = (struct engine_address){ .url = "http://localhost" };
    (void)snprintf(address->socket, sizeof(address->socket), "%s", path);
    (void)snprintf(address->shown, sizeof(address->shown), "unix://%s", path);
    return 0;
}

static void
set_file(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX || access(path, F_OK) < 0)
        *path = '\0';
}

static bool
is_own_name(const char *host)
{
    char own[HOST_NAME_MAX + 1] = "";

    return gethostname(own, sizeof(own) - 1) == 0 && strcasecmp(own, host) == 0;
}

static int
set_port(struct engine_address *address, const char *text, const char *origin,
         struct engine_tls tls, struct error *error)
{
    const char *start = text_after(text, "tcp://") != NULL ? text_after(text, "tcp://") : text;
    cleanup_free char *whole = xstrndup(start, strcspn(start, "/"));
    char *colon = text_ends_with(whole, "]") ? NULL : strrchr(whole, ':');
    const char *port = tls.folder != NULL ? TLS_PORT : PLAIN_PORT;
    uint64_t number;

    if (colon != NULL) {
        *colon = '\0';
        port = colon + 1;
    }
    if (number_parse(port, 1, UINT16_MAX, &number, error) < 0)
        return error_set(error, ERROR_FAILED_PRECONDITION, "%s is %s, whose port is not a number",
                         origin, text);

    const char *host = text_empty(whole) ? "localhost" : whole;
    *address = (struct engine_address){ .unverified = tls.unverified };
    (void)snprintf(address->shown, sizeof(address->shown), "tcp://%.255s:%u", host,
                   (unsigned)number);
    (void)snprintf(address->url, sizeof(address->url), "%s://%.255s:%u",
                   tls.folder != NULL ? "https" : "http", host, (unsigned)number);
    if (!http_is_loopback(address->url) && !is_own_name(host))
        return refuse_other_host(text, origin, error);

    if (tls.folder != NULL) {
        set_file(address->authority, tls.folder, "ca.pem");
        set_file(address->certificate, tls.folder, "cert.pem");
        set_file(address->key, tls.folder, "key.pem");
    }
    return 0;
}

int
engine_address_parse(struct engine_address *address, const char *text, const char *origin,
                     struct engine_tls tls, struct error *error)
{
    if (text_after(text, "unix://") != NULL)
        return set_socket(address, text_after(text, "unix://"), error);
    if (text_after(text, "unix:") != NULL)
        return set_socket(address, text_after(text, "unix:"), error);
    if (*text == '/')
        return set_socket(address, text, error);

    if (strstr(text, "://") != NULL && text_after(text, "tcp://") == NULL)
        return refuse_other_host(text, origin, error);
    return set_port(address, text, origin, tls, error);
}

int
engine_address_choose(struct engine_address *address, const char *const *sockets, size_t count,
                      struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (access(sockets[i], F_OK) == 0)
            return set_socket(address, sockets[i], error);
    }
    return set_socket(address, sockets[0], error);
}

const char *
engine_runtime_path(struct arena *arena, const char *name)
{
    const char *folder = getenv("XDG_RUNTIME_DIR");

    if (text_empty(folder))
        return arena_printf(arena, "/run/user/%u/%s", getuid(), name);
    return arena_printf(arena, "%s/%s", folder, name);
}

static const char *
if_set(const char *text)
{
    return text_empty(text) ? NULL : text;
}

void
engine_address_route(const struct engine_address *address, struct arena *arena, const char *path,
                     struct http_request *request)
{
    request->url = arena_printf(arena, "%s%s", address->url, path);
    request->unix_socket = if_set(address->socket);
    request->tls = (struct http_tls){
        .authority = if_set(address->authority),
        .certificate = if_set(address->certificate),
        .key = if_set(address->key),
        .unverified = address->unverified,
    };
}
