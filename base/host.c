#include "base/host.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/number.h"
#include "base/text.h"

#define MAX_NAME 253
#define MAX_LABEL 63

char *
host_address(struct arena *arena, const char *text)
{
    int family = strchr(text, ':') != NULL ? AF_INET6 : AF_INET;
    char spelling[INET6_ADDRSTRLEN];
    struct in6_addr bytes;

    if (family == AF_INET6 && text[0] == '[' && text_ends_with(text, "]"))
        text = arena_copy(arena, text + 1, strlen(text) - 2);
    if (inet_pton(family, text, &bytes) != 1)
        return NULL;
    return arena_strdup(arena, inet_ntop(family, &bytes, spelling, sizeof(spelling)));
}

static bool
is_dns_name(const char *name)
{
    for (;;) {
        size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");

        if (length == 0 || length > MAX_LABEL || name[0] == '-' || name[length - 1] == '-')
            return false;

        /* A last label of digits is a mistyped address. */
        if (name[length] != '.')
            return name[length] == '\0' && strspn(name, "0123456789") < length;
        name += length + 1;
    }
}

char *
host_canonical(struct arena *arena, const char *text, struct error *error)
{
    char *address = host_address(arena, text);

    if (address != NULL)
        return address;

    size_t length = strlen(text) - text_ends_with(text, ".");
    char *name = arena_copy(arena, text, length);
    for (size_t i = 0; i < length; i++)
        name[i] = (char)tolower((unsigned char)name[i]);

    if (length > MAX_NAME || !is_dns_name(text_after(name, "*.") != NULL ? name + 2 : name)) {
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "\"%.300s\" is not a host name or an IP address; give it in ASCII, with no "
                  "scheme or port",
                  text);
        return NULL;
    }
    return name;
}

bool
host_is_any(const char *host)
{
    return text_equal(host, "0.0.0.0") || text_equal(host, "::");
}

bool
host_is_loopback(const char *host)
{
    struct in_addr address;

    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return text_equal(host, "localhost") || text_equal(host, "::1");
}

int
host_split(struct arena *arena, const char *text, const char **host, const char **port,
           struct error *error)
{
    const char *colon = strrchr(text, ':');
    uint64_t number;

    if (colon == NULL || (text[0] != '[' && colon != strchr(text, ':')) ||
        number_parse(colon + 1, 1, UINT16_MAX, &number, error) < 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not HOST:PORT", text);

    *host = host_canonical(arena, arena_copy(arena, text, (size_t)(colon - text)), error);
    *port = colon + 1;
    return *host == NULL ? -1 : 0;
}

char *
host_with_port(struct arena *arena, const char *host, int port)
{
    if (strchr(host, ':') != NULL)
        return arena_printf(arena, "[%s]:%d", host, port);
    return arena_printf(arena, "%s:%d", host, port);
}
