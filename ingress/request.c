#include "ingress/request.h"

#include "base/text.h"

struct origin {
    bool is_secure;
    char host[HOST_SIZE];
    uint16_t port;
};

static const char *const credential_fields[] = {
    "authorization", "cf-access-client-secret", "cf-access-jwt-assertion", "cf-access-token",
    "x-client-cert", "x-forwarded-client-cert", "x-ssl-client-cert",
};
static const char *const credential_cookies[] = { "cf_authorization=", "cf-authorization=" };

static bool
starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static int
read_authority(const char *text, size_t length, struct origin *origin, struct error *error)
{
    return host_parse_authority(text, length, origin->is_secure ? 443 : 80, origin->host,
                                &origin->port, error);
}

static const char *
scheme_of(bool is_secure)
{
    return is_secure ? "https://" : "http://";
}

/* What follows the origin in a URL; NULL if it is of another. */
static const char *
after_origin(const char *url, const struct origin *own)
{
    const char *scheme = scheme_of(own->is_secure);
    struct origin other = { .is_secure = own->is_secure };
    struct error ignored;

    if (!starts_with(url, scheme))
        return NULL;
    url += strlen(scheme);

    size_t length = strcspn(url, "/?#");
    if (read_authority(url, length, &other, &ignored) < 0 || !text_equal(other.host, own->host) ||
        other.port != own->port)
        return NULL;
    return url + length;
}

static bool
is_cross_origin(const struct fields *fields, const struct origin *own)
{
    const char *site = fields_get(fields, "sec-fetch-site");
    const char *source = fields_get(fields, "origin");

    if (site != NULL && strcasecmp(site, "same-origin") != 0 && strcasecmp(site, "none") != 0)
        return true;
    if (source == NULL)
        source = fields_get(fields, "referer");
    return source != NULL && after_origin(source, own) == NULL;
}

int
request_check(const struct head *request, bool is_secure, char host[HOST_SIZE], struct error *error)
{
    struct origin own = { .is_secure = is_secure };

    if (request->target[0] != '/' || text_equal(request->method, "CONNECT"))
        return error_set(error, ERROR_INVALID_ARGUMENT, "this is no proxy: ask for a path");
    if (request->authority == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "the request has no Host header");
    if (read_authority(request->authority, strlen(request->authority), &own, error) < 0)
        return error_wrap(error, "the Host header");
    if (is_cross_origin(&request->fields, &own))
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "a page of another origin made this request; open the service's URL "
                         "from the address bar");

    memcpy(host, own.host, sizeof(own.host));
    return 0;
}

void
fields_move_urls(struct fields *fields, const char *name, struct site from, struct site to,
                 struct arena *arena)
{
    struct origin old = { .is_secure = from.is_secure };
    struct error ignored;

    if (read_authority(from.authority, strlen(from.authority), &old, &ignored) < 0)
        return;

    for (size_t i = 0; i < fields->count; i++) {
        struct field *field = &fields->items[i];
        const char *rest =
            strcasecmp(field->name, name) == 0 ? after_origin(field->value, &old) : NULL;

        if (rest != NULL)
            field->value =
                arena_printf(arena, "%s%s%s", scheme_of(to.is_secure), to.authority, rest);
    }
}

static bool
is_credential_field(const char *name)
{
    for (size_t i = 0; i < COUNT(credential_fields); i++) {
        if (strcasecmp(name, credential_fields[i]) == 0)
            return true;
    }
    return false;
}

static bool
is_credential_cookie(const char *cookie)
{
    for (size_t i = 0; i < COUNT(credential_cookies); i++) {
        if (starts_with(cookie, credential_cookies[i]))
            return true;
    }
    return false;
}

static const char *
other_cookies(const char *value, struct arena *arena)
{
    struct strings cookies = text_split(arena, value, ';');
    size_t kept = 0;

    for (size_t i = 0; i < cookies.count; i++) {
        if (!is_credential_cookie(cookies.items[i]))
            cookies.items[kept++] = cookies.items[i];
    }
    return kept == cookies.count ? value : text_join(arena, cookies.items, kept, "; ");
}

int
request_strip(struct fields *fields, bool passes_bearer, struct arena *arena, struct error *error)
{
    size_t kept = 0, n_tokens = 0;

    for (size_t i = 0; i < fields->count; i++) {
        struct field field = fields->items[i];

        if (passes_bearer && strcasecmp(field.name, "authorization") == 0) {
            if (++n_tokens > 1 || !starts_with(field.value, "Bearer "))
                return error_set(error, ERROR_INVALID_ARGUMENT,
                                 "this service takes one bearer token, and no other Authorization");
        } else if (strcasecmp(field.name, "cookie") == 0) {
            field.value = other_cookies(field.value, arena);
            if (text_empty(field.value))
                continue;
        } else if (is_credential_field(field.name)) {
            continue;
        }
        fields->items[kept++] = field;
    }
    fields->count = kept;
    return 0;
}
