#include "base/path.h"
#include "base/text.h"
#include "policy/canonical.h"
#include "policy/glob.h"
#include "policy/proposal.h"
#include "policy/protocol.h"

#define MAX_NOTES 8
#define LAST_LASTING_PORT 49152

/* MySQL, PostgreSQL, AMQP, Redis, Elasticsearch, memcached and MongoDB. */
static const uint32_t database_ports[] = { 3306, 5432, 5672, 6379, 9200, 11211, 27017 };

struct notes {
    struct arena *arena;
    struct strings sentences;
};

static void note(struct notes *, const char *format, ...) PRINTF(2, 3);

static void
note(struct notes *notes, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *text = xvasprintf(format, arguments);
    va_end(arguments);

    const char *sentence = text_escaped(notes->arena, text);
    if (notes->sentences.count < MAX_NOTES && !strings_contain(&notes->sentences, sentence))
        strings_add(&notes->sentences, notes->arena, sentence);
}

static bool
is_within_any(const char *path, const char *const *folders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (path_is_within(path, folders[i]))
            return true;
    }
    return false;
}

/* A gateway learns the working folder only from a sandbox that runs. */
static bool
may_be_in_workdir(const char *binary, const FilesystemPolicy *files, const char *workdir)
{
    if (text_empty(workdir))
        return !is_within_any(binary, files->read_only, files->n_read_only);
    return path_is_within(binary, workdir);
}

/* The kernel adds " (deleted)" for a program that has no file, and such a one names itself. */
static bool
can_be_forged(const char *binary, const FilesystemPolicy *files, const char *workdir)
{
    return is_within_any(binary, files->read_write, files->n_read_write) ||
           (files->include_workdir && may_be_in_workdir(binary, files, workdir)) ||
           text_ends_with(binary, " (deleted)");
}

static bool
has_wildcard(const char *binary)
{
    for (; *binary != '\0' && *binary != '*'; binary++)
        binary += binary[0] == '\\' && binary[1] != '\0';
    return *binary == '*';
}

static void
review_destination(struct notes *notes, const NetworkEndpoint *endpoint)
{
    const char *host = endpoint->host;
    struct address address;

    if (text_empty(host) || strchr(host, '*') != NULL)
        note(notes, "It allows more hosts than one.");
    if (text_ends_with(host, ".internal") || text_ends_with(host, ".local"))
        note(notes, "%s is a name on an internal network.", host);

    if (address_parse(host, &address) && address_classify(&address) != ADDRESS_PUBLIC)
        note(notes, "%s is a private address.", host);
    else if (endpoint->n_allowed_ips > 0)
        note(notes, "Its allowed_ips can open private addresses, starting with %s.",
             endpoint->allowed_ips[0]);

    for (size_t i = 0; i < COUNT(database_ports); i++) {
        if (canonical_has_port(endpoint, database_ports[i]))
            note(notes, "Port %u is that of a database or a queue.", database_ports[i]);
    }
    if (endpoint->ports[endpoint->n_ports - 1] > LAST_LASTING_PORT)
        note(notes, "Port %u is ephemeral, so its server may change.",
             endpoint->ports[endpoint->n_ports - 1]);
}

/* Of two patterns, either may be the wider. */
static bool
reaches(const NetworkEndpoint *endpoint, const char *host, uint32_t port)
{
    return canonical_has_port(endpoint, port) &&
           (text_empty(host) || glob_match(host, endpoint->host, '.') ||
            glob_match(endpoint->host, host, '.'));
}

static bool
overlaps(const NetworkEndpoint *existing, const NetworkEndpoint *proposed)
{
    for (size_t i = 0; i < existing->n_ports; i++) {
        if (reaches(proposed, existing->host, existing->ports[i]))
            return true;
    }
    return false;
}

static void
review_secrets(struct notes *notes, const NetworkEndpoint *endpoint,
               const struct proposal_scene *scene)
{
    for (size_t i = 0; i < scene->n_places; i++) {
        const struct secret_place *place = &scene->places[i];

        if (reaches(endpoint, place->host, place->port))
            note(notes, "Its requests can use the secret of provider %s.", place->provider);
    }
}

static bool
limits_queries(const NetworkEndpoint *endpoint)
{
    for (size_t i = 0; i < endpoint->n_rules; i++) {
        if (endpoint->rules[i]->allow->n_query > 0)
            return true;
    }
    for (size_t i = 0; i < endpoint->n_deny_rules; i++) {
        if (endpoint->deny_rules[i]->n_query > 0)
            return true;
    }
    return false;
}

/* A sandbox could shed a host's request rules by calling it from another program. */
static void
review_against(struct notes *notes, const NetworkEndpoint *endpoint, const char *name,
               const NetworkPolicyRule *rule)
{
    for (size_t i = 0; i < rule->n_endpoints; i++) {
        const NetworkEndpoint *other = rule->endpoints[i];

        if (protocol_of(other) < PROTOCOL_REST || !overlaps(other, endpoint))
            continue;

        if (protocol_of(endpoint) < PROTOCOL_REST)
            note(notes, "Rule %.100s limits the requests to this host, and this one does not.",
                 name);
        else if (limits_queries(other) && !limits_queries(endpoint))
            note(notes, "Rule %.100s limits the queries to this host, and this one does not.",
                 name);
    }
}

const char *
proposal_concerns(struct arena *arena, const NetworkPolicyRule *rule,
                  const struct proposal_scene *scene)
{
    const SandboxPolicy *policy = scene->policy;
    const FilesystemPolicy *files = policy_filesystem(arena, policy);
    struct notes notes = { .arena = arena };

    for (size_t i = 0; i < rule->n_endpoints; i++) {
        review_destination(&notes, rule->endpoints[i]);
        review_secrets(&notes, rule->endpoints[i], scene);
    }

    for (size_t i = 0; i < rule->n_binaries; i++) {
        const char *path = rule->binaries[i]->path;

        if (has_wildcard(path))
            note(&notes, "It allows more programs than one.");
        else if (can_be_forged(path, files, scene->workdir))
            note(&notes, "The sandbox can put any program at %.200s.", path);
    }

    for (size_t i = 0; i < policy->n_network_policies; i++) {
        const SandboxPolicy__NetworkPoliciesEntry *entry = policy->network_policies[i];

        for (size_t j = 0; j < rule->n_endpoints && !text_equal(entry->key, rule->name); j++)
            review_against(&notes, rule->endpoints[j], entry->key, entry->value);
    }
    return text_join(arena, notes.sentences.items, notes.sentences.count, " ");
}
