#include "drivers/image/reference.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define DOCKER_HUB_API "registry-1.docker.io"

static bool
is_hex(const char *text, size_t length)
{
    return text != NULL && strspn(text, DIGITS "abcdef") == length && text[length] == '\0';
}

bool
reference_is_digest(const char *text)
{
    return is_hex(text_after(text, "sha256:"), 64) || is_hex(text_after(text, "sha512:"), 128);
}

static bool
is_tag(const char *tag)
{
    size_t length = strspn(tag, DIGITS LOWER UPPER "_.-");

    return length > 0 && length <= REFERENCE_MAX_TAG && tag[length] == '\0' && *tag != '.' &&
           *tag != '-';
}

/* Runs of letters and digits, joined by one slash, one dot, one or two underscores, or dashes. */
static bool
is_repository(const char *path)
{
    for (;;) {
        size_t run = strspn(path, DIGITS LOWER);

        path += run;
        if (run == 0 || *path == '\0')
            return run > 0;

        if (*path == '/' || *path == '.')
            path++;
        else if (*path == '_')
            path += path[1] == '_' ? 2 : 1;
        else
            path += strspn(path, "-");
    }
}

/* These return what follows the host, or NULL. */
static const char *
skip_host_name(const char *host)
{
    for (;; host++) {
        size_t label = strspn(host, DIGITS LOWER "-");

        if (label == 0 || host[0] == '-' || host[label - 1] == '-')
            return NULL;
        host += label;
        if (*host != '.')
            return host;
    }
}

static const char *
skip_ipv6_address(const char *host)
{
    size_t length = strspn(host + 1, DIGITS "abcdef:");

    return length > 0 && host[1 + length] == ']' ? host + length + 2 : NULL;
}

static bool
is_registry(const char *registry)
{
    const char *rest = *registry == '[' ? skip_ipv6_address(registry) : skip_host_name(registry);
    struct error ignored;
    uint64_t port;

    if (rest == NULL || *rest == '\0')
        return rest != NULL;
    return *rest == ':' && number_parse(rest + 1, 1, UINT16_MAX, &port, &ignored) == 0;
}

const char *
reference_normal_registry(struct arena *arena, const char *registry)
{
    char *lower = arena_strdup(arena, registry);

    for (char *letter = lower; *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);

    if (text_equal(lower, "index.docker.io") || text_equal(lower, DOCKER_HUB_API))
        return REFERENCE_DOCKER_HUB;
    return lower;
}

const char *
reference_api_host(const struct reference *reference)
{
    bool hub = text_equal(reference->registry, REFERENCE_DOCKER_HUB);

    return hub ? DOCKER_HUB_API : reference->registry;
}

/* Ends the text at the separator and returns what was behind it. */
static char *
cut(char *separator)
{
    if (separator == NULL)
        return NULL;
    *separator = '\0';
    return separator + 1;
}

static struct reference
split(struct arena *arena, const char *text)
{
    struct reference parts = { .registry = REFERENCE_DOCKER_HUB };
    char *name = arena_strdup(arena, text);

    parts.digest = cut(strchr(name, '@'));

    /* The first component is a registry only if it could not be part of a repository's name. */
    char *slash = strchr(name, '/');
    if (slash != NULL &&
        (text_after(name, "localhost/") != NULL || strcspn(name, ".:") < (size_t)(slash - name))) {
        char *path = cut(slash);

        parts.registry = reference_normal_registry(arena, name);
        name = path;
    }

    parts.tag = cut(strchr(name, ':'));
    parts.repository = name;
    if (text_equal(parts.registry, REFERENCE_DOCKER_HUB) && strchr(name, '/') == NULL)
        parts.repository = arena_printf(arena, "library/%s", name);
    return parts;
}

static const char *
find_fault(const struct reference *parts)
{
    if (!is_registry(parts->registry))
        return "its registry must be a host, with or without a port";
    if (strpbrk(parts->repository, UPPER) != NULL)
        return "its name must be in lower case";
    if (!is_repository(parts->repository))
        return "its name must be letters and digits, joined by . _ - or /";
    if (strlen(parts->registry) + 1 + strlen(parts->repository) > REFERENCE_MAX_NAME)
        return "its name is over the limit of 255 bytes";
    if (parts->tag != NULL && !is_tag(parts->tag))
        return "its tag must be 1 to 128 letters, digits and . _ -, and not start with . or -";
    if (parts->digest != NULL && !reference_is_digest(parts->digest))
        return "its digest must be sha256: and 64 lower-case hex digits";
    return NULL;
}

int
reference_parse(struct reference *reference, struct arena *arena, const char *text,
                struct error *error)
{
    struct reference parts = split(arena, text);
    const char *fault = strstr(text, "://") != NULL ? "leave out the scheme" : find_fault(&parts);

    if (fault != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%.300s\" is not an image reference: %s",
                         text_escaped(arena, text), fault);

    if (parts.tag == NULL && parts.digest == NULL)
        parts.tag = "latest";

    parts.full = arena_printf(arena, "%s/%s", parts.registry, parts.repository);
    if (parts.tag != NULL)
        parts.full = arena_printf(arena, "%s:%s", parts.full, parts.tag);
    if (parts.digest != NULL)
        parts.full = arena_printf(arena, "%s@%s", parts.full, parts.digest);

    *reference = parts;
    return 0;
}
