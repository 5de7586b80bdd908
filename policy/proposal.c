#include "policy/proposal.h"

#include <ctype.h>

#include "base/text.h"
#include "proto/wire.h"

#define PATTERN_CHARACTERS "*?[]{}"
#define MAX_METHOD 32
#define MAX_HOST_IN_NAME 64

const char *
proposal_describe(struct arena *arena, const struct denial *denial)
{
    const char *what = "a connection";

    if (denial->gap == POLICY_GAP_REQUEST)
        what = arena_printf(arena, "%s %s", denial->method, denial->path);

    const char *line = arena_printf(arena, "%s was denied %s to %s port %u", denial->binary, what,
                                    denial->host, denial->port);
    if (denial->gap == POLICY_GAP_ADDRESS)
        line = arena_printf(arena, "%s, at %s", line, denial->address);
    return text_escaped(arena, line);
}

/* A backslash may stand for a byte that was not fit to be logged, and then the text is lost. */
static bool
is_whole_path(const char *text)
{
    char shown[PROPOSAL_MAX_TEXT + 1];

    text_escape(shown, sizeof(shown), text);
    return text[0] == '/' && text_equal(shown, text) && strchr(text, '\\') == NULL;
}

/* These lead to addresses that no policy opens. */
static bool
is_closed_name(const char *host)
{
    return text_equal(host, "localhost") || text_ends_with(host, ".localhost") ||
           text_equal(host, "metadata.google.internal");
}

/* A pattern that matches only the text. */
static const char *
quote(struct arena *arena, const char *text, bool as_in_url)
{
    cleanup_buffer struct buffer quoted = { 0 };

    for (; *text != '\0'; text++) {
        if (strchr(PATTERN_CHARACTERS, *text) == NULL)
            buffer_append(&quoted, text, 1);
        else
            buffer_printf(&quoted, as_in_url ? "%%%02X" : "\\%c", *text);
    }
    return arena_strdup(arena, buffer_text(&quoted));
}

static void *
list_of(struct arena *arena, const void *item)
{
    return arena_copy(arena, &item, sizeof(item));
}

static bool
limit_to_request(NetworkEndpoint *endpoint, const struct denial *denial, struct arena *arena)
{
    L7Rule *rule = wire_new(arena, &l7_rule__descriptor);
    struct target target;
    struct error ignored;

    if (!isalpha((uint8_t)denial->method[0]) || strlen(denial->method) > MAX_METHOD ||
        !is_whole_path(denial->path) ||
        target_parse(arena, denial->path, strlen(denial->path), &target, &ignored) < 0 ||
        !text_equal(target.path, denial->path))
        return false;

    rule->allow = wire_new(arena, &l7_allow__descriptor);
    rule->allow->method = denial->method;
    rule->allow->path = quote(arena, target.path, true);

    endpoint->protocol = "rest";
    endpoint->enforcement = NETWORK_ENFORCEMENT_MODE__NETWORK_ENFORCEMENT_MODE_ENFORCE;
    endpoint->rules = list_of(arena, rule);
    endpoint->n_rules = 1;
    return true;
}

/* `address` is NULL where only a name is known, which then opens no private one. */
static NetworkPolicyRule *
build(struct arena *arena, const struct denial *denial, const struct address *address)
{
    NetworkPolicyRule *rule = wire_new(arena, &network_policy_rule__descriptor);
    NetworkEndpoint *endpoint = wire_new(arena, &network_endpoint__descriptor);
    NetworkBinary *binary = wire_new(arena, &network_binary__descriptor);

    endpoint->host = denial->host;
    endpoint->port = denial->port;
    endpoint->advisor_proposed = true;
    if (denial->gap == POLICY_GAP_REQUEST && !limit_to_request(endpoint, denial, arena))
        return NULL;

    if (address != NULL && address_classify(address) == ADDRESS_PRIVATE) {
        char *text = arena_alloc(arena, ADDRESS_TEXT_SIZE, 1);

        address_format(address, text);
        endpoint->allowed_ips = list_of(arena, text);
        endpoint->n_allowed_ips = 1;
    }

    /* Only a star makes a binary a pattern. */
    binary->path = denial->binary;
    if (strchr(binary->path, '*') != NULL)
        binary->path = quote(arena, binary->path, false);

    rule->endpoints = list_of(arena, endpoint);
    rule->binaries = list_of(arena, binary);
    rule->n_endpoints = rule->n_binaries = 1;
    return rule;
}

static const char *
name_for(struct arena *arena, const struct denial *denial, const char *suffix)
{
    char *name = arena_printf(arena, "allow_%.*s_%u_%s", MAX_HOST_IN_NAME, denial->host,
                              denial->port, suffix);

    for (char *at = name; *at != '\0'; at++) {
        if (!isalnum((uint8_t)*at))
            *at = '_';
    }
    return name;
}

static bool
opens_address(const SandboxPolicy *policy, const struct denial *denial,
              const struct address *address)
{
    cleanup_arena struct arena arena = { 0 };
    const struct policy_connection connection = {
        .host = denial->host,
        .port = (uint16_t)denial->port,
        .binary = denial->binary,
    };
    struct error ignored;

    const struct compiled_policy *compiled = policy_compile(&arena, policy, NULL, &ignored);
    return compiled != NULL &&
           policy_decide_address(compiled, &connection, address).verdict == POLICY_ALLOW;
}

NetworkPolicyRule *
proposal_rule(struct arena *arena, const struct denial *denial, const char *suffix)
{
    bool is_about_address = denial->gap == POLICY_GAP_ADDRESS;
    char host[HOST_SIZE];
    struct address address;
    struct error ignored;

    if (denial->gap == POLICY_GAP_NONE || !is_whole_path(denial->binary) ||
        host_normalize(denial->host, strlen(denial->host), host, &ignored) < 0 ||
        !text_equal(host, denial->host) || is_closed_name(host))
        return NULL;

    bool has_address = address_parse(is_about_address ? denial->address : host, &address);
    if (is_about_address && (!has_address || address_classify(&address) != ADDRESS_PRIVATE))
        return NULL;

    NetworkPolicyRule *rule = build(arena, denial, has_address ? &address : NULL);
    if (rule == NULL)
        return NULL;
    rule->name = name_for(arena, denial, suffix);

    SandboxPolicy *policy = policy_accept(arena, policy_of_rule(arena, rule), NULL, &ignored);
    if (policy == NULL || (has_address && !opens_address(policy, denial, &address)))
        return NULL;

    /* A path that had to be tidied names another program. */
    NetworkPolicyRule *accepted = policy->network_policies[0]->value;
    return text_equal(accepted->binaries[0]->path, rule->binaries[0]->path) ? accepted : NULL;
}
