#include "egress/rules/secrets.h"

#include <ctype.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"
#include "egress/rules/settings.h"
#include "policy/glob.h"

#define PREFIX "openshell:resolve:env:"
#define ALIAS_MARK "OPENSHELL-RESOLVE-ENV-"
#define MAX_NAME_LENGTH 256
#define MAX_PLACEHOLDERS 64

/* Anything shorter turns up in headers by chance. */
#define SHORTEST_SECRET_TO_HIDE 8

struct substitution {
    const struct url *url;
    struct plan *plan;
    struct ruling *ruling;
    size_t count;
    bool is_for_signing;
};

int
secrets_prepare(struct arena *arena, Egress__Credential *credential, struct error *error)
{
    char pattern[HOST_SIZE];

    for (size_t i = 0; i < credential->n_endpoints; i++) {
        Egress__CredentialEndpoint *endpoint = credential->endpoints[i];

        if (host_normalize_pattern(endpoint->host, pattern, error) < 0 ||
            glob_check(endpoint->path, error) < 0)
            return -1;
        endpoint->host = arena_strdup(arena, pattern);
        endpoint->path = *endpoint->path ? target_decode_pattern(arena, endpoint->path) : "";
    }
    return 0;
}

static bool
is_at(const Egress__CredentialEndpoint *endpoint, const char *host, uint16_t port)
{
    return endpoint->port == port && glob_match(endpoint->host, host, '.');
}

bool
secrets_are_for(const char *host, uint16_t port)
{
    for (size_t i = 0; i < settings.source->n_credentials; i++) {
        const Egress__Credential *credential = settings.source->credentials[i];

        for (size_t j = 0; j < credential->n_endpoints; j++) {
            if (is_at(credential->endpoints[j], host, port))
                return true;
        }
    }
    return false;
}

/* Why the secret may not go there, as the end of a sentence, or NULL. */
static const char *
objection(const Egress__Credential *credential, const struct url *url, const char *method)
{
    const char *why = "is not meant for this host, port and path";

    if (credential->expires_ms != 0 && credential->expires_ms <= clock_wall_ms())
        return "has expired: update the provider";
    if (strcasecmp(method, "TRACE") == 0)
        return "would come back in the answer to TRACE";

    for (size_t i = 0; i < credential->n_endpoints; i++) {
        const Egress__CredentialEndpoint *endpoint = credential->endpoints[i];

        if (!is_at(endpoint, url->host, url->port) ||
            (*endpoint->path != '\0' && !glob_match(endpoint->path, url->target.decoded, '/')))
            continue;
        if (url->secure || endpoint->allow_plain)
            return NULL;
        why = "travels only over TLS: use https";
    }
    return why;
}

static const char *
find_secret(struct substitution *substitution, const char *name, size_t length)
{
    char placeholder[sizeof(PREFIX) + MAX_NAME_LENGTH + 1];
    struct ruling *ruling = substitution->ruling;

    (void)snprintf(placeholder, sizeof(placeholder), PREFIX "%.*s", (int)length, name);
    const Egress__Credential *credential = table_get(&settings.credentials, placeholder);
    if (credential == NULL) {
        ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                   "no provider of this sandbox has the credential %s",
                   &placeholder[strlen(PREFIX)]);
        return NULL;
    }

    const char *why = objection(credential, substitution->url, substitution->plan->head.method);
    if (credential->only_signs && !substitution->is_for_signing)
        why = "only signs requests, and is never sent";
    if (++substitution->count > MAX_PLACEHOLDERS)
        why = "is one of more than 64 in the request";
    if (why != NULL) {
        ruling_set(ruling, RULING_CREDENTIAL_DENIED, "the credential %s of provider %s %s",
                   &placeholder[strlen(PREFIX)], credential->provider, why);
        return NULL;
    }

    substitution->plan->has_secret = true;
    return credential->secret;
}

const char *
secrets_get(const char *name, const struct url *url, struct plan *plan, struct ruling *ruling)
{
    struct substitution substitution = { url, plan, ruling, .is_for_signing = true };

    return find_secret(&substitution, name, strlen(name));
}

bool
secrets_exist(const char *name)
{
    cleanup_free char *placeholder = xasprintf(PREFIX "%s", name);

    return table_get(&settings.credentials, placeholder) != NULL;
}

/* Finds the next that starts with PREFIX, whose colons may be escaped as in a URL. */
static const char *
find_prefixed(const char *text, const char **name)
{
    for (; (text = strstr(text, "openshell")) != NULL; text++) {
        const char *at = text, *wanted = PREFIX;

        for (; *wanted != '\0'; wanted++) {
            if (*wanted == ':' && strncasecmp(at, "%3A", 3) == 0)
                at += 3;
            else if (*at++ != *wanted)
                break;
        }
        if (*wanted == '\0') {
            *name = at;
            return text;
        }
    }
    return NULL;
}

static bool
is_unreserved(char character)
{
    return isalnum((uint8_t)character) || (character != '\0' && strchr("-._~", character) != NULL);
}

/*
 * Finds the next placeholder, and where its name starts. For a client that checks the shape of its
 * token, one may also be a whole word such as xoxb-OPENSHELL-RESOLVE-ENV-SLACK_TOKEN.
 */
static const char *
find_placeholder(const char *text, const char **name)
{
    const char *prefixed = find_prefixed(text, name);
    const char *alias = strstr(text, ALIAS_MARK);

    if (alias == NULL || (prefixed != NULL && prefixed < alias))
        return prefixed;

    *name = alias + strlen(ALIAS_MARK);
    while (alias > text && is_unreserved(alias[-1]))
        alias--;

    /* The end of an escape, such as \n or %20, is not the start of the word. */
    size_t escaped = alias == text ? 0 : alias[-1] == '\\' ? 1 : alias[-1] == '%' ? 2 : 0;
    if (escaped == 1 && *alias == 'u')
        escaped = strlen("u0020");
    return MIN(alias + strnlen(alias, escaped), *name - strlen(ALIAS_MARK));
}

static void
append_spelled(struct buffer *output, const char *secret, enum spelling spelling)
{
    for (const char *at = secret; *at != '\0'; at++) {
        if (spelling == SPELLING_QUERY && !is_unreserved(*at))
            buffer_printf(output, "%%%02X", (uint8_t)*at);
        else if (spelling == SPELLING_JSON && ((uint8_t)*at < ' ' || *at == '"' || *at == '\\'))
            buffer_printf(output, "\\u%04x", (uint8_t)*at);
        else
            buffer_append(output, at, 1);
    }
}

/* Returns `text` itself if it has no placeholder, and NULL for a refusal. */
static const char *
substitute(struct substitution *substitution, const char *text, enum spelling spelling)
{
    cleanup_buffer struct buffer output = { 0 };
    const char *rest = text, *start, *name;

    while ((start = find_placeholder(rest, &name)) != NULL) {
        size_t length = 0;

        while (isalnum((uint8_t)name[length]) || name[length] == '_')
            length++;

        const char *secret = find_secret(substitution, name, length);
        if (secret == NULL)
            return NULL;
        buffer_append(&output, rest, (size_t)(start - rest));
        append_spelled(&output, secret, spelling);
        rest = name + length;
    }

    if (rest == text)
        return text;
    buffer_append_text(&output, rest);
    return arena_strdup(&substitution->plan->arena, buffer_text(&output));
}

static const char *
substitute_basic(struct substitution *substitution, const char *value)
{
    cleanup_buffer struct buffer pair = { 0 };
    cleanup_buffer struct buffer digits = { 0 };

    if (!base64_decode(&pair, value + strlen("Basic ")))
        return substitute(substitution, value, SPELLING_PLAIN);

    const char *before = buffer_text(&pair);
    const char *after = substitute(substitution, before, SPELLING_PLAIN);
    if (after == NULL || after == before)
        return after == NULL ? NULL : value;

    base64_encode(&digits, after, strlen(after), BASE64_STANDARD);
    return arena_printf(&substitution->plan->arena, "Basic %s", buffer_text(&digits));
}

int
secrets_put_in(const struct url *url, const struct head *request, struct plan *plan,
               struct ruling *ruling)
{
    struct substitution substitution = { .url = url, .plan = plan, .ruling = ruling };
    const char *name;

    if (find_placeholder(url->target.path, &name) != NULL)
        return ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                          "a credential can go in a header or the query, but not in the path");
    plan->head.target = substitute(&substitution, url->target.text, SPELLING_QUERY);
    if (plan->head.target == NULL)
        return -1;

    for (size_t i = 0; i < request->fields.count; i++) {
        const struct field *field = &request->fields.items[i];
        const char *value = strncasecmp(field->value, "Basic ", strlen("Basic ")) == 0
                                ? substitute_basic(&substitution, field->value)
                                : substitute(&substitution, field->value, SPELLING_PLAIN);

        if (value == NULL)
            return -1;
        if (value != field->value && !message_is_text(value, strlen(value)))
            return ruling_set(ruling, RULING_CREDENTIAL_DENIED,
                              "the secret for the header %s has a line break or another control "
                              "character: update the provider",
                              field->name);
        fields_add(&plan->head.fields, &plan->arena, field->name, value);
    }
    return 0;
}

bool
secrets_fit_body(const struct head *request, enum spelling *spelling)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *header = fields_get(&request->fields, "content-type");
    const char *encoding = fields_get(&request->fields, "content-encoding");

    if (text_empty(header) || (encoding != NULL && strcasecmp(encoding, "identity") != 0))
        return false;

    const char *type = arena_copy(&scratch, header, strcspn(header, "; \t"));
    if (strcasecmp(type, "application/json") == 0 || text_ends_with(type, "+json"))
        *spelling = SPELLING_JSON;
    else if (strcasecmp(type, "application/x-www-form-urlencoded") == 0)
        *spelling = SPELLING_QUERY;
    else
        *spelling = SPELLING_PLAIN;
    return *spelling != SPELLING_PLAIN || strncasecmp(type, "text/", strlen("text/")) == 0;
}

enum spelling
secrets_spelling_of(struct slice message)
{
    size_t start = 0;

    while (start < message.size && isspace(message.data[start]))
        start++;

    bool is_json =
        start < message.size && (message.data[start] == '{' || message.data[start] == '[');
    return is_json ? SPELLING_JSON : SPELLING_PLAIN;
}

int
secrets_put_in_body(const struct url *url, enum spelling spelling, struct plan *plan,
                    struct ruling *ruling)
{
    struct substitution substitution = { .url = url, .plan = plan, .ruling = ruling };
    cleanup_buffer struct buffer copy = { 0 };
    cleanup_buffer struct buffer output = { 0 };

    if (plan->body.size == 0)
        return 0;

    /* A NUL cuts it into pieces of text. STOMP ends each message with one. */
    buffer_append(&copy, plan->body.data, plan->body.size);
    const char *text = buffer_text(&copy);
    for (const char *piece = text; piece <= text + copy.size; piece += strlen(piece) + 1) {
        const char *filled = substitute(&substitution, piece, spelling);

        if (filled == NULL)
            return -1;
        buffer_append(&output, filled, strlen(filled) + 1);
    }

    size_t size = output.size - 1;
    if (substitution.count > 0)
        plan->body = (struct slice){ arena_copy(&plan->arena, output.data, size), size };
    return 0;
}

static void
hide(struct arena *arena, struct fields *fields, const char *secret, const char *placeholder)
{
    if (strlen(secret) < SHORTEST_SECRET_TO_HIDE)
        return;

    for (size_t i = 0; i < fields->count; i++) {
        cleanup_buffer struct buffer output = { 0 };
        const char *rest = fields->items[i].value;

        for (const char *at; (at = strstr(rest, secret)) != NULL; rest = at + strlen(secret))
            buffer_printf(&output, "%.*s%s", (int)(at - rest), rest, placeholder);
        if (output.size > 0)
            fields->items[i].value = arena_printf(arena, "%s%s", buffer_text(&output), rest);
    }
}

void
secrets_take_out(struct arena *arena, struct fields *fields)
{
    for (size_t i = 0; i < settings.source->n_credentials; i++) {
        const Egress__Credential *credential = settings.source->credentials[i];
        cleanup_buffer struct buffer escaped = { 0 };

        append_spelled(&escaped, credential->secret, SPELLING_QUERY);
        hide(arena, fields, credential->secret, credential->placeholder);
        hide(arena, fields, buffer_text(&escaped), credential->placeholder);
    }

    if (settings.source->inference != NULL)
        hide(arena, fields, settings.source->inference->api_key, "REDACTED");
}
