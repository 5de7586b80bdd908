#include "policy/target.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"

static const struct scheme {
    const char *prefix;
    bool secure;
    uint16_t port;
} schemes[] = {
    { "http://", false, 80 },
    { "https://", true, 443 },
};

static int
refuse(const char *what, struct error *error)
{
    return error_set(error, ERROR_INVALID_ARGUMENT, "the request target %s", what);
}

/* The byte that the escape at `text` stands for, or -1 if there is none. */
static int
escape_at(const char *text)
{
    if (text[0] != '%' || !isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
        return -1;

    char digits[] = { text[1], text[2], '\0' };
    return (int)strtol(digits, NULL, 16);
}

/* Each of these says which escapes a step decodes. */
static bool
is_unreserved(int byte)
{
    return byte < 0x80 && (isalnum(byte) || strchr("-._~", byte) != NULL);
}

static bool
is_unambiguous(int byte)
{
    return byte != '/' && byte != '%';
}

static bool
is_not_percent(int byte)
{
    return byte != '%';
}

static bool
is_any(UNUSED int byte)
{
    return true;
}

static char *
decode(struct arena *arena, const char *text, bool (*wanted)(int byte))
{
    char *decoded = arena_strdup(arena, text);
    char *end = decoded;

    while (*text != '\0') {
        int byte = escape_at(text);

        if (byte > 0 && wanted(byte)) {
            *end++ = (char)byte;
            text += 3;
        } else {
            *end++ = *text++;
        }
    }
    *end = '\0';
    return decoded;
}

static int
check_characters(const char *text, size_t length, struct error *error)
{
    bool in_path = true;

    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)text[i];
        int escaped = escape_at(text + i);

        in_path = in_path && byte != '?';
        if (byte <= ' ' || byte > '~')
            return refuse("has a space, control or non-ASCII byte that is not escaped", error);
        if (byte == '#')
            return refuse("has a fragment", error);
        if (byte == '\\' && in_path)
            return refuse("has a backslash in its path", error);
        if (byte == '%' && escaped < 0)
            return refuse("has a % without two hexadecimal digits after it", error);
        if (escaped == 0 || (in_path && escaped > 0 && iscntrl(escaped)))
            return refuse("has an escaped control character", error);
    }
    return 0;
}

/* 1 for the segment ".", 2 for "..", and else 0. Parameters after a semicolon do not count. */
static size_t
count_dots(const char *segment)
{
    size_t length = strcspn(segment, "/;");

    return length <= 2 && strspn(segment, ".") == length ? length : 0;
}

/* The result is never longer than the path. NULL if it would climb above the root. */
static char *
resolve_segments(struct arena *arena, const char *path)
{
    char *resolved = arena_strdup(arena, path);
    size_t used = 1;

    for (const char *slash = path; *slash != '\0'; slash = strchrnul(slash + 1, '/')) {
        const char *segment = slash + 1;
        size_t dots = count_dots(segment);

        if (resolved[used - 1] != '/')
            resolved[used++] = '/';

        if (dots == 0) {
            size_t length = strcspn(segment, "/;");

            memcpy(resolved + used, segment, length);
            used += length;
        } else if (dots == 2) {
            if (used == 1)
                return NULL;
            used = (size_t)((char *)memrchr(resolved, '/', used - 1) - resolved) + 1;
        }
    }
    resolved[used] = '\0';
    return resolved;
}

static char *
flatten(struct arena *arena, const char *path)
{
    char *flat = decode(arena, path, is_not_percent);
    char *end = flat + 1;

    for (const char *at = flat + 1; *at != '\0'; at++) {
        if (*at != '/' && *at != '\\')
            *end++ = *at;
        else if (end[-1] != '/')
            *end++ = '/';
    }
    *end = '\0';
    return flat;
}

static bool
has_dot_segment(const char *path)
{
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/')) {
        if (count_dots(slash + 1) > 0)
            return true;
    }
    return false;
}

/* The two escapes that stay in a decoded path are %25 and %2F, which has a second spelling. */
static char *
capitalize_slashes(char *path)
{
    for (char *at = strstr(path, "%2f"); at != NULL; at = strstr(at, "%2f"))
        at[2] = 'F';
    return path;
}

static void
parse_query(struct arena *arena, const char *query, struct target *target)
{
    char *rest = arena_strdup(arena, query);
    size_t most = 1;

    for (char *at = rest; *at != '\0'; at++) {
        most += *at == '&';
        if (*at == '+')
            *at = ' ';
    }

    target->parameters = arena_alloc(arena, most, sizeof(*target->parameters));
    while (rest != NULL) {
        char *value = strsep(&rest, "&");
        if (*value == '\0')
            continue;

        const char *name = strsep(&value, "=");
        target->parameters[target->n_parameters++] = (struct target_parameter){
            .name = decode(arena, name, is_any),
            .value = value != NULL ? decode(arena, value, is_any) : "",
        };
    }
}

int
target_parse(struct arena *arena, const char *text, size_t length, struct target *target,
             struct error *error)
{
    struct target parsed = { 0 };

    if (length > TARGET_MAX_SIZE)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "the request target is longer than %zu bytes", TARGET_MAX_SIZE);
    if (length == 0 || text[0] != '/')
        return refuse("does not start with /", error);

    char *query = arena_copy(arena, text, length);
    if (check_characters(query, length, error) < 0)
        return -1;

    parsed.original = arena_strdup(arena, query);
    const char *raw_path = strsep(&query, "?");
    parsed.path = resolve_segments(arena, decode(arena, raw_path, is_unreserved));
    if (parsed.path == NULL)
        return refuse("climbs above the root with ..", error);

    parsed.flattened = flatten(arena, parsed.path);
    if (has_dot_segment(parsed.flattened))
        return refuse("hides a . or .. segment behind an escaped separator", error);

    parsed.decoded = capitalize_slashes(decode(arena, parsed.path, is_unambiguous));
    parsed.has_encoded_slash = strstr(parsed.decoded, "%2F") != NULL;
    parsed.text = parsed.path;
    if (query != NULL) {
        parsed.text = arena_printf(arena, "%s?%s", parsed.path, query);
        parse_query(arena, query, &parsed);
    }

    *target = parsed;
    return 0;
}

static const struct scheme *
scheme_of(const char *url)
{
    for (size_t i = 0; i < COUNT(schemes); i++) {
        if (strncasecmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return &schemes[i];
    }
    return NULL;
}

int
url_parse(struct arena *arena, const char *text, size_t length, struct url *url,
          struct error *error)
{
    const char *copy = arena_copy(arena, text, length);
    const struct scheme *scheme = scheme_of(copy);

    if (strlen(copy) != length)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a URL cannot hold a NUL");
    if (scheme == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "a URL must start with http:// or https://");

    const char *authority = copy + strlen(scheme->prefix);
    size_t authority_length = strcspn(authority, "/?#");
    if (memchr(authority, '@', authority_length) != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "a URL cannot hold a user name; send it in an Authorization header");

    struct url parsed = { .secure = scheme->secure };
    if (host_parse_authority(authority, authority_length, scheme->port, parsed.host, &parsed.port,
                             error) < 0)
        return -1;

    const char *rest = authority + authority_length;
    if (*rest != '/')
        rest = arena_printf(arena, "/%s", rest);
    if (target_parse(arena, rest, strlen(rest), &parsed.target, error) < 0)
        return -1;

    *url = parsed;
    return 0;
}

int
url_parse_typed(struct arena *arena, const char *text, struct url *url, struct error *error)
{
    if (text_after(text + strcspn(text, ":/?"), "://") == NULL)
        text = arena_printf(arena, "https://%s", text);
    return url_parse(arena, text, strcspn(text, "#"), url, error);
}

char *
target_decode_pattern(struct arena *arena, const char *pattern)
{
    cleanup_buffer struct buffer decoded = { 0 };

    for (const char *at = pattern; *at != '\0'; at++) {
        int byte = escape_at(at);

        if (byte <= 0) {
            buffer_append(&decoded, *at == '%' ? "%25" : at, *at == '%' ? 3 : 1);
            continue;
        }

        /* The backslash keeps an escaped * from becoming a wildcard. */
        buffer_printf(&decoded, is_unambiguous(byte) ? "\\%c" : "%%%02X", byte);
        at += 2;
    }
    return arena_strdup(arena, buffer_text(&decoded));
}
