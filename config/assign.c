#include "config/assign.h"

#include <strings.h>

#include "base/host.h"
#include "base/number.h"
#include "base/text.h"
#include "config/gateway.h"
#include "config/registry.h"

#define MAX_IDLE_SECONDS 86400
#define MAX_PROCESSES 4194304 /* the kernel's PID_MAX_LIMIT */

#define MIN_LIFETIME_MS 4000
#define MAX_LIFETIME_MS ((uint64_t)3650 * 24 * 3600 * 1000)

static int
store_text(const struct assignment *to, const char *text)
{
    *(const char **)to->field = text;
    return 0;
}

static const char *
resolve_path(const struct assignment *to, const char *path)
{
    return path[0] == '/' ? path : arena_printf(to->arena, "%s%s", to->folder, path);
}

int
assign_text(const struct assignment *to, UNUSED struct error *error)
{
    return store_text(to, to->text);
}

int
assign_path(const struct assignment *to, UNUSED struct error *error)
{
    return store_text(to, resolve_path(to, to->text));
}

int
assign_issuer(const struct assignment *to, struct error *error)
{
    const char *rest = text_after(to->text, "https://");

    if (rest == NULL)
        rest = text_after(to->text, "http://");
    if (text_empty(rest) || strpbrk(rest, "?#@ ") != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "an issuer is a URL such as https://id.example.com/realms/openshell");
    return store_text(to, to->text);
}

int
assign_name(const struct assignment *to, struct error *error)
{
    return registry_check_name(to->text, error) < 0 ? -1 : store_text(to, to->text);
}

int
assign_port(const struct assignment *to, struct error *error)
{
    uint64_t port;

    if (number_parse(to->text, 0, UINT16_MAX, &port, error) < 0)
        return -1;
    *(uint16_t *)to->field = (uint16_t)port;
    return 0;
}

int
assign_address(const struct assignment *to, struct error *error)
{
    const char *address = host_address(to->arena, to->text);

    if (address == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "\"%s\" is not an IP address such as 127.0.0.1, 0.0.0.0 or ::", to->text);
    return store_text(to, address);
}

/* The store judges the URL. No error repeats it, since it may hold a password. */
int
assign_database(const struct assignment *to, struct error *error)
{
    const char *path = text_after(to->text, "sqlite://");

    if (path == NULL)
        path = text_after(to->text, "sqlite:");
    if (path == NULL)
        return store_text(to, to->text);
    if (*path == '\0')
        return error_set(error, ERROR_INVALID_ARGUMENT, "a path must follow sqlite:");

    if (!text_equal(path, ":memory:"))
        path = resolve_path(to, path);
    return store_text(to, arena_printf(to->arena, "sqlite:%s", path));
}

int
assign_log_level(const struct assignment *to, struct error *error)
{
    return log_parse_level(to->text, to->field, error);
}

int
assign_pull_policy(const struct assignment *to, struct error *error)
{
    static const struct {
        const char *spelling;
        enum config_pull_policy policy;
    } policies[] = {
        { "missing", CONFIG_PULL_MISSING },        { "IfNotPresent", CONFIG_PULL_MISSING },
        { "if_not_present", CONFIG_PULL_MISSING }, { "if-not-present", CONFIG_PULL_MISSING },
        { "always", CONFIG_PULL_ALWAYS },          { "never", CONFIG_PULL_NEVER },
    };

    for (size_t i = 0; i < COUNT(policies); i++) {
        if (strcasecmp(to->text, policies[i].spelling) == 0) {
            *(enum config_pull_policy *)to->field = policies[i].policy;
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: missing, always, never",
                     to->text);
}

int
assign_dialect(const struct assignment *to, struct error *error)
{
    bool older = text_equal(to->text, "0.0");

    if (!older && !text_equal(to->text, "0.1"))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: 0.0, 0.1", to->text);
    *(enum config_dialect *)to->field = older ? CONFIG_DIALECT_0_0 : CONFIG_DIALECT_0_1;
    return 0;
}

int
assign_accelerator(const struct assignment *to, struct error *error)
{
    static const char *const names[] = {
        [VM_AUTO] = "auto",
        [VM_KVM] = "kvm",
        [VM_EMULATION] = "emulation",
    };

    for (size_t i = 0; i < COUNT(names); i++) {
        if (text_equal(to->text, names[i])) {
            *(enum vm_accelerator *)to->field = (enum vm_accelerator)i;
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: auto, kvm, emulation",
                     to->text);
}

int
assign_inference_access(const struct assignment *to, struct error *error)
{
    bool needs_rule = text_equal(to->text, "policy");

    if (!needs_rule && !text_equal(to->text, "all"))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: all, policy",
                         to->text);
    *(bool *)to->field = needs_rule;
    return 0;
}

int
assign_processes(const struct assignment *to, struct error *error)
{
    return number_parse(to->text, 1, MAX_PROCESSES, to->field, error);
}

int
assign_idle_seconds(const struct assignment *to, struct error *error)
{
    return number_parse(to->text, 1, MAX_IDLE_SECONDS, to->field, error);
}

int
assign_count(const struct assignment *to, struct error *error)
{
    return number_parse(to->text, 0, UINT32_MAX, to->field, error);
}

int
assign_lifetime(const struct assignment *to, struct error *error)
{
    uint64_t *lifetime_ms = to->field;

    if (number_parse_duration(to->text, lifetime_ms, error) < 0)
        return -1;
    if (*lifetime_ms < MIN_LIFETIME_MS || *lifetime_ms > MAX_LIFETIME_MS)
        return error_set(error, ERROR_INVALID_ARGUMENT, "%s is not from 4s to 3650d", to->text);
    return 0;
}

int
assign_switch(const struct assignment *to, struct error *error)
{
    bool is_on = strcasecmp(to->text, "true") == 0;

    if (!is_on && strcasecmp(to->text, "false") != 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not one of: true, false",
                         to->text);
    *(bool *)to->field = is_on;
    return 0;
}

int
assign_period(const struct assignment *to, struct error *error)
{
    return number_parse_period(to->text, to->field, error);
}

int
assign_size(const struct assignment *to, struct error *error)
{
    return number_parse_bytes(to->text, to->field, error);
}

int
add_text(const struct assignment *to, UNUSED struct error *error)
{
    strings_add(to->field, to->arena, to->text);
    return 0;
}

int
add_driver(const struct assignment *to, struct error *error)
{
    struct strings *drivers = to->field;

    if (strings_contain(drivers, to->text))
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is listed twice", to->text);
    strings_add(drivers, to->arena, to->text);
    return 0;
}

int
add_server_name(const struct assignment *to, struct error *error)
{
    const char *name = host_canonical(to->arena, to->text, error);

    if (name == NULL)
        return -1;
    strings_add(to->field, to->arena, name);
    return 0;
}

int
add_path(const struct assignment *to, UNUSED struct error *error)
{
    strings_add(to->field, to->arena, resolve_path(to, to->text));
    return 0;
}
