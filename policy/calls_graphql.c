/* GraphQL's requests: in a POST, in a URL, and in the messages of graphql-ws, old and new. */
#include <openssl/sha.h>

#include "base/text.h"
#include "policy/calls_internal.h"
#include "policy/graphql.h"

/* The keys that say what is run. From FIRST_ID on, each names a query that the server keeps. */
static const char *const keys[] = {
    "query", "operationName", "extensions", "_json", "id", "documentId", "queryId", "doc_id",
};

#define FIRST_ID 4

static int
refuse(struct error *error, const char *why)
{
    return error_set(error, ERROR_INVALID_ARGUMENT, "%s", why);
}

/* The key that a URL's parameter may stand for, as query[] does in PHP and Rails; or NULL. */
static const char *
key_of(const struct target_parameter *parameter)
{
    const char *name = parameter->name + strspn(parameter->name, " [");
    size_t length = strcspn(name, "[]");

    for (size_t i = 0; i < COUNT(keys); i++) {
        if (length == strlen(keys[i]) && strncasecmp(name, keys[i], length) == 0)
            return keys[i];
    }
    return NULL;
}

static int
check_url(const struct target *target, struct error *error)
{
    if (strchr(target->text, ';') != NULL)
        return refuse(error, "its URL has a semicolon, at which some servers cut");
    return 0;
}

bool
calls_url_may_hold_graphql(const struct target *target)
{
    struct error error;

    for (size_t i = 0; i < target->n_parameters; i++) {
        if (key_of(&target->parameters[i]) != NULL)
            return true;
    }
    return check_url(target, &error) < 0;
}

static bool
is_hash_of(const char *hash, const char *document)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char digits[2 * sizeof(digest) + 1];

    SHA256((const uint8_t *)document, strlen(document), digest);
    text_hex(digits, digest, sizeof(digest));
    return text_equal(hash, digits);
}

/* The query that the server may run in place of the document, or NULL. */
static int
read_persisted(json_t *request, const char *document, const char **persisted, struct error *error)
{
    json_t *extensions, *extension;

    if (envelope_member(request, "extensions", &extensions, error) < 0)
        return -1;
    if (extensions != NULL && !json_is_object(extensions))
        return refuse(error, "its \"extensions\" is not an object");
    if (envelope_member(extensions, "persistedQuery", &extension, error) < 0 ||
        envelope_text(extension, "sha256Hash", persisted, error) < 0)
        return -1;
    if (*persisted != NULL && document != NULL && is_hash_of(*persisted, document))
        *persisted = NULL;

    for (size_t i = FIRST_ID; i < COUNT(keys); i++) {
        const char *id;

        if (envelope_text(request, keys[i], &id, error) < 0)
            return -1;
        if (id != NULL && *persisted != NULL && !text_equal(id, *persisted))
            return refuse(error, "it names two persisted queries");
        if (id != NULL)
            *persisted = id;
    }
    return 0;
}

static int
read_request(json_t *request, struct calls *calls, struct error *error)
{
    const char *document, *name, *persisted = NULL;
    struct graphql_operation operation;

    if (json_object_get(request, "_json") != NULL)
        return refuse(error, "it has the key \"_json\", which Rails takes for a batch");
    if (envelope_text(request, "query", &document, error) < 0 ||
        envelope_text(request, "operationName", &name, error) < 0 ||
        read_persisted(request, document, &persisted, error) < 0)
        return -1;
    if (text_empty(document) && persisted == NULL)
        return refuse(error, "it has no query");
    if (name == NULL)
        name = "";

    if (persisted != NULL) {
        if (calls_add(calls, "", name, error) < 0)
            return -1;
        calls->items[calls->count - 1].persisted = arena_strdup(calls->arena, persisted);
    }
    if (text_empty(document))
        return 0;

    if (graphql_read(calls->arena, document, name, &operation, error) < 0 ||
        calls_add(calls, operation.type, operation.name, error) < 0)
        return -1;
    calls->items[calls->count - 1].fields = operation.fields;
    return 0;
}

int
calls_read_graphql(json_t *request, const struct target *target, struct calls *calls,
                   struct error *error)
{
    const char *name = json_string_value(json_object_get(request, "operationName"));

    /* Some servers prefer the URL to the body. Clients repeat the name there, for logs. */
    for (size_t i = 0; i < target->n_parameters; i++) {
        const char *key = key_of(&target->parameters[i]);

        if (key != NULL && !(text_equal(key, "operationName") && name != NULL &&
                             text_equal(target->parameters[i].value, name)))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "it is a POST, but has \"%s\" in its URL", key);
    }
    return check_url(target, error) < 0 ? -1 : read_request(request, calls, error);
}

int
calls_read_graphql_url(const struct target *target, struct calls *calls, struct error *error)
{
    cleanup_json json_t *request = must_allocate(json_object());

    if (check_url(target, error) < 0)
        return -1;

    for (size_t i = 0; i < target->n_parameters; i++) {
        const char *key = key_of(&target->parameters[i]);
        const char *text = target->parameters[i].value;

        if (key == NULL)
            continue;
        if (!text_equal(key, target->parameters[i].name) || json_object_get(request, key) != NULL)
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "its URL has \"%s\" twice, or in another spelling", key);

        json_t *value =
            text_equal(key, "extensions")
                ? envelope_parse((struct slice){ (const uint8_t *)text, strlen(text) }, error)
                : json_string(text);
        if (json_object_set_new(request, key, value) < 0)
            return error_set(error, ERROR_INVALID_ARGUMENT, "the \"%s\" in its URL is malformed",
                             key);
    }
    return read_request(request, calls, error);
}

int
calls_read_graphql_message(json_t *message, struct calls *calls, struct error *error)
{
    static const char *const idle[] = {
        "connection_init", "connection_terminate", "ping", "pong", "complete", "stop",
    };
    const char *type;
    json_t *payload;

    if (envelope_text(message, "type", &type, error) < 0 ||
        envelope_member(message, "payload", &payload, error) < 0)
        return -1;

    calls->is_greeting = type != NULL && text_equal(type, "connection_init");
    for (size_t i = 0; type != NULL && i < COUNT(idle); i++) {
        if (text_equal(type, idle[i]))
            return 0;
    }
    if (type == NULL || (!text_equal(type, "subscribe") && !text_equal(type, "start")))
        return refuse(error, "its \"type\" is not one that a GraphQL client sends");
    return read_request(payload, calls, error);
}
