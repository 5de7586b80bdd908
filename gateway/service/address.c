#include "gateway/service/address.h"

#include "base/text.h"

#define MAX_LABEL 63
#define JOINT "--"

static int
check_part(const char *field, const char *part, struct error *error)
{
    size_t length = strspn(part, "abcdefghijklmnopqrstuvwxyz0123456789-");

    if (length > 0 && part[length] == '\0' && part[0] != '-' && part[length - 1] != '-' &&
        strstr(part, JOINT) == NULL)
        return 0;
    return error_invalid(error, field,
                         "\"%.64s\" cannot be part of a service's host name, which takes "
                         "lower-case letters and digits, with single hyphens between them",
                         part);
}

int
service_address_check(const struct service_address *address, struct error *error)
{
    size_t length = strlen(address->workspace) + strlen(JOINT) + strlen(address->sandbox);
    bool is_named = !text_empty(address->name);

    if (check_part("workspace", address->workspace, error) < 0 ||
        check_part("sandbox", address->sandbox, error) < 0 ||
        (is_named && check_part("name", address->name, error) < 0))
        return -1;

    if (is_named)
        length += strlen(JOINT) + strlen(address->name);
    if (length > MAX_LABEL)
        return error_invalid(error, is_named ? "name" : "sandbox",
                             "WORKSPACE--SANDBOX--NAME would be %zu bytes, and a host name has "
                             "room for %d",
                             length, MAX_LABEL);
    return 0;
}

char *
service_address_format(const struct service_address *address, const char *domain,
                       struct arena *arena)
{
    return arena_printf(arena, "%s" JOINT "%s%s%s.%s", address->workspace, address->sandbox,
                        text_empty(address->name) ? "" : JOINT, address->name, domain);
}

/* Ends the part at its joint, and returns what follows, or NULL. */
static char *
cut(char *part)
{
    char *joint = strstr(part, JOINT);

    if (joint == NULL)
        return NULL;
    *joint = '\0';
    return joint + strlen(JOINT);
}

bool
service_address_parse(const char *host, const struct strings *domains,
                      struct service_address *address, struct arena *arena)
{
    const char *dot = strchr(host, '.');
    struct error ignored;

    if (dot == NULL || !strings_contain(domains, dot + 1))
        return false;

    char *workspace = arena_copy(arena, host, (size_t)(dot - host));
    char *sandbox = cut(workspace);
    char *name = sandbox == NULL ? NULL : cut(sandbox);
    if (sandbox == NULL || (name != NULL && *name == '\0'))
        return false;

    *address = (struct service_address){ workspace, sandbox, name == NULL ? "" : name };
    return service_address_check(address, &ignored) == 0;
}
