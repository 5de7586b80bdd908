#include "policy/host.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"
#include "policy/address.h"

#define LABEL_MAX_LENGTH 63
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."

static int
refuse(const char *host, const char *why, struct error *error)
{
    return error_set(error, ERROR_INVALID_ARGUMENT, "the host \"%s\" %s", host, why);
}

/* Copies in lower case, without the trailing dot. */
static int
fold(const char *text, size_t length, char host[HOST_SIZE], struct error *error)
{
    if (length > 1 && text[length - 1] == '.')
        length--;
    if (length == 0 || length >= HOST_SIZE)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a host must have 1 to %d characters",
                         HOST_SIZE - 1);

    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)text[i];

        if (byte <= ' ' || byte > '~')
            return error_set(error, ERROR_INVALID_ARGUMENT, "a host cannot hold the byte 0x%02x%s",
                             byte, byte > 0x7f ? "; write the name in its xn-- form" : "");
        host[i] = (char)tolower(byte);
    }
    host[length] = '\0';
    return 0;
}

/* Returns whether the host is an address, which it then rewrites in the usual form. */
static bool
respell_address(char host[HOST_SIZE])
{
    size_t length = strlen(host);
    char bare[HOST_SIZE] = "";
    struct address address;

    bool bracketed = host[0] == '[' && host[length - 1] == ']' && strchr(host, ':') != NULL;
    if (bracketed)
        memcpy(bare, host + 1, length - 2);
    if (!address_parse(bracketed ? bare : host, &address))
        return false;

    address_format(&address, host);
    return true;
}

static bool
is_number(const char *label)
{
    const char *digits = text_after(label, "0x");

    if (digits != NULL)
        return digits[strspn(digits, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

static int
check_name(const char *name, const char *characters, struct error *error)
{
    const char *label = name;

    if (name[strspn(name, characters)] != '\0')
        return refuse(
            name, "is not a DNS name or an IP address alone, with no scheme, port or path", error);

    for (;;) {
        size_t length = strcspn(label, ".");

        if (length == 0 || length > LABEL_MAX_LENGTH)
            return refuse(name, "has a label that is empty or longer than 63 characters", error);
        if (label[length] == '\0')
            break;
        label += length + 1;
    }

    if (is_number(label))
        return refuse(name, "ends in a number, but is not an address such as 192.0.2.1", error);
    return 0;
}

static int
check_wildcards(const char *pattern, struct error *error)
{
    const char *tail = strchr(strrchr(pattern, '*'), '.');

    if (tail == NULL || strchr(tail + 1, '.') == NULL)
        return refuse(pattern, "is too wide: end it with a domain, as in *.example.com", error);

    const char *deep = text_after(pattern, "**.");
    if (strstr(deep != NULL ? deep : pattern, "**") != NULL)
        return refuse(pattern, "may have ** only as its whole first label", error);

    for (const char *at = strchr(pattern, '.'); at < tail; at++) {
        if (*at == '*' && (at[-1] != '.' || at[1] != '.'))
            return refuse(pattern, "may mix * with other characters only in its first label",
                          error);
    }
    return 0;
}

int
host_normalize(const char *text, size_t length, char host[HOST_SIZE], struct error *error)
{
    if (fold(text, length, host, error) < 0)
        return -1;
    return respell_address(host) ? 0 : check_name(host, NAME_CHARACTERS, error);
}

int
host_normalize_pattern(const char *text, char pattern[HOST_SIZE], struct error *error)
{
    if (strchr(text, '*') == NULL)
        return host_normalize(text, strlen(text), pattern, error);

    if (fold(text, strlen(text), pattern, error) < 0 ||
        check_name(pattern, NAME_CHARACTERS "*", error) < 0)
        return -1;
    return check_wildcards(pattern, error);
}

static int
parse_port(const char *text, size_t length, uint16_t *port, struct error *error)
{
    char digits[sizeof("65535")] = "";
    uint64_t number;

    if (length < sizeof(digits))
        memcpy(digits, text, length);
    if (strlen(digits) != length || number_parse(digits, 1, UINT16_MAX, &number, error) < 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a port must be a number from 1 to 65535");

    *port = (uint16_t)number;
    return 0;
}

int
host_parse_authority(const char *text, size_t length, uint16_t default_port, char host[HOST_SIZE],
                     uint16_t *port, struct error *error)
{
    const char *end = text + length;
    const char *bracket = memchr(text, ']', length);
    const char *after_address = bracket != NULL ? bracket : text;
    const char *colon = memchr(after_address, ':', (size_t)(end - after_address));

    if (host_normalize(text, colon != NULL ? (size_t)(colon - text) : length, host, error) < 0)
        return -1;
    if (colon != NULL)
        return parse_port(colon + 1, (size_t)(end - colon - 1), port, error);
    if (default_port == 0)
        return refuse(host, "needs a port after it, as in example.com:443", error);

    *port = default_port;
    return 0;
}
