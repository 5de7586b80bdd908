#include "egress/net/proxy.h"

#include <ctype.h>

#include "base/base64.h"
#include "base/text.h"
#include "policy/address.h"

#define ALWAYS_DIRECT "localhost,127.0.0.0/8,::1"

static struct arena arena;
static struct proxy *https_proxy;
static struct proxy *http_proxy;
static struct strings exceptions;

static const char *
basic_authorization(const char *text, const char *end)
{
    cleanup_buffer struct buffer pair = { 0 };
    cleanup_buffer struct buffer digits = { 0 };

    for (const char *at = text; at < end; at++) {
        char byte = *at;

        if (byte == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            byte = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
            at += 2;
        }
        buffer_append(&pair, &byte, 1);
    }
    if (memchr(text, ':', (size_t)(end - text)) == NULL)
        buffer_append_text(&pair, ":");

    base64_encode(&digits, pair.data, pair.size, BASE64_STANDARD);
    return arena_printf(&arena, "Basic %s", buffer_text(&digits));
}

/* A problem does not quote the URL, which may hold a password. */
static struct proxy *
parse_proxy(const char *variable, const char *url)
{
    if (text_empty(url))
        return NULL;

    struct proxy *proxy = arena_new(&arena, struct proxy);
    const char *rest = strncasecmp(url, "http://", 7) == 0 ? url + 7 : url;
    const char *at_sign = strrchr(rest, '@');
    const char *host = at_sign != NULL ? at_sign + 1 : rest;
    struct error ignored;

    if (strstr(rest, "://") != NULL ||
        host_parse_authority(host, strcspn(host, "/"), 80, proxy->host, &proxy->port, &ignored) < 0)
        proxy->problem = arena_printf(
            &arena, "the gateway's %s is not of the form http://[USER:PASSWORD@]HOST[:PORT]",
            variable);
    else if (at_sign != NULL)
        proxy->authorization = basic_authorization(rest, at_sign);
    return proxy;
}

void
proxy_configure(const Egress__Operator *variables)
{
    arena_free(&arena);
    https_proxy = parse_proxy("HTTPS_PROXY", variables->https_proxy);
    http_proxy = parse_proxy("HTTP_PROXY", variables->http_proxy);

    char *list = arena_printf(&arena, ALWAYS_DIRECT ",%s", variables->no_proxy);
    for (char *space = list; (space = strchr(space, ' ')) != NULL;)
        *space = ',';
    exceptions = text_split(&arena, list, ',');
}

static bool
is_excepted(const char *entry, const char *host, uint16_t port)
{
    struct address_range range;
    struct address address;
    struct error ignored;
    char domain[HOST_SIZE];
    uint16_t its_port;

    if (text_equal(entry, "*"))
        return true;
    if (address_range_parse(entry, &range, &ignored) == 0)
        return address_parse(host, &address) && address_range_contains(&range, &address);

    entry += strspn(entry, "*.");
    if (host_parse_authority(entry, strlen(entry), port, domain, &its_port, &ignored) < 0 ||
        its_port != port || !text_ends_with(host, domain))
        return false;
    return text_equal(host, domain) || host[strlen(host) - strlen(domain) - 1] == '.';
}

const struct proxy *
proxy_for(const char *host, uint16_t port, bool plain)
{
    const struct proxy *proxy = plain ? http_proxy : https_proxy;

    for (size_t i = 0; proxy != NULL && i < exceptions.count; i++) {
        if (is_excepted(exceptions.items[i], host, port))
            return NULL;
    }
    return proxy;
}
