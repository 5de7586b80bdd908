#include "http/message.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"

#define MAX_CONNECTION_OPTIONS 16

struct digestion {
    struct head *head;
    struct slice options[MAX_CONNECTION_OPTIONS]; /* of Connection */
    size_t n_options;
};

void
fields_add(struct fields *fields, struct arena *arena, const char *name, const char *value)
{
    if (fields->count == fields->capacity) {
        fields->capacity = MAX(16, 2 * fields->capacity);

        struct field *items = arena_alloc(arena, fields->capacity, sizeof(*items));
        if (fields->count > 0)
            memcpy(items, fields->items, fields->count * sizeof(*items));
        fields->items = items;
    }
    fields->items[fields->count++] = (struct field){ name, value };
}

const char *
fields_get(const struct fields *fields, const char *name)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (strcasecmp(fields->items[i].name, name) == 0)
            return fields->items[i].value;
    }
    return NULL;
}

size_t
message_token_length(const char *text, size_t size)
{
    size_t length = 0;

    while (length < size && (isalnum((uint8_t)text[length]) ||
                             (text[length] != '\0' && strchr("-_!#$%&'*+.^`|~", text[length]))))
        length++;
    return length;
}

bool
message_is_text(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)text[i];

        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            return false;
    }
    return true;
}

static const char *
digest_length(struct digestion *digestion, const char *value)
{
    struct error ignored;
    uint64_t length;

    if (digestion->head->length != LENGTH_UNKNOWN)
        return "there are two Content-Length headers";
    if (number_parse(value, 0, INT64_MAX, &length, &ignored) < 0)
        return "Content-Length is not a number";

    digestion->head->length = (int64_t)length;
    return NULL;
}

static const char *
digest_encoding(struct digestion *digestion, const char *value)
{
    if (digestion->head->chunked || strcasecmp(value, "chunked") != 0)
        return "Transfer-Encoding can only be \"chunked\", once";

    digestion->head->chunked = true;
    return NULL;
}

static const char *
digest_host(struct digestion *digestion, const char *value)
{
    if (digestion->head->authority != NULL)
        return "there are two Host headers";

    digestion->head->authority = value;
    return NULL;
}

static const char *
digest_connection(struct digestion *digestion, const char *value)
{
    while (*(value += strspn(value, ", \t")) != '\0') {
        size_t length = strcspn(value, ", \t");

        if (digestion->n_options == MAX_CONNECTION_OPTIONS)
            return "Connection has more than 16 options";
        digestion->options[digestion->n_options++] = (struct slice){ (uint8_t *)value, length };
        value += length;
    }
    return NULL;
}

static const char *
digest_upgrade(struct digestion *digestion, const char *value)
{
    digestion->head->upgrade = value;
    return NULL;
}

static const char *
digest_expect(struct digestion *digestion, const char *value)
{
    digestion->head->expects_continue |= strcasecmp(value, "100-continue") == 0;
    return NULL;
}

static const char *
digest_te(struct digestion *digestion, const char *value)
{
    digestion->head->takes_trailers |= strcasestr(value, "trailers") != NULL;
    return NULL;
}

/* The fields that go no further as they are. A function returns its objection, or NULL. */
static const struct hop_field {
    const char *name;
    const char *(*digest)(struct digestion *, const char *value);
} hop_fields[] = {
    { "close", NULL }, /* our own `Connection: close` would make it one */
    { "connection", digest_connection },
    { "content-length", digest_length },
    { "expect", digest_expect },
    { "host", digest_host },
    { "http2-settings", NULL },
    { "keep-alive", NULL },
    { "proxy-authenticate", NULL },
    { "proxy-authorization", NULL },
    { "proxy-connection", digest_connection },
    { "te", digest_te },
    { "transfer-encoding", digest_encoding },
    { "upgrade", digest_upgrade },
};

static const struct hop_field *
find_hop_field(const char *name)
{
    int initial = tolower((uint8_t)name[0]);

    for (size_t i = 0; i < COUNT(hop_fields); i++) {
        if (hop_fields[i].name[0] == initial && strcasecmp(hop_fields[i].name, name) == 0)
            return &hop_fields[i];
    }
    return NULL;
}

static bool
has_option(const struct digestion *digestion, const char *name)
{
    for (size_t i = 0; i < digestion->n_options; i++) {
        struct slice option = digestion->options[i];

        if (strncasecmp(name, (const char *)option.data, option.size) == 0 &&
            name[option.size] == '\0')
            return true;
    }
    return false;
}

static void
drop_hop_fields(struct fields *fields, const struct digestion *digestion)
{
    size_t kept = 0;

    for (size_t i = 0; i < fields->count; i++) {
        const char *name = fields->items[i].name;

        if (find_hop_field(name) == NULL && !has_option(digestion, name))
            fields->items[kept++] = fields->items[i];
    }
    fields->count = kept;
}

void
fields_keep_trailers(struct fields *fields)
{
    drop_hop_fields(fields, &(struct digestion){ 0 });
}

int
head_digest(struct head *head, struct error *error)
{
    struct digestion digestion = { .head = head };
    const char *objection = NULL;

    head->length = LENGTH_UNKNOWN;
    for (size_t i = 0; objection == NULL && i < head->fields.count; i++) {
        const struct hop_field *hop = find_hop_field(head->fields.items[i].name);

        if (hop != NULL && hop->digest != NULL)
            objection = hop->digest(&digestion, head->fields.items[i].value);
    }

    if (head->chunked && head->length != LENGTH_UNKNOWN)
        objection = "there is both a Content-Length and a Transfer-Encoding";
    if (head->chunked && head->is_version_1_0)
        objection = "HTTP/1.0 has no Transfer-Encoding";
    if (objection != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "%s", objection);

    head->closes = has_option(&digestion, "close") ||
                   (head->is_version_1_0 && !has_option(&digestion, "keep-alive"));
    if (head->status != 101 && !has_option(&digestion, "upgrade"))
        head->upgrade = NULL;
    drop_hop_fields(&head->fields, &digestion);
    return 0;
}

bool
head_response_has_body(const struct head *response, const char *method)
{
    return response->status >= 200 && response->status != 204 && response->status != 304 &&
           !text_equal(method, "HEAD");
}

const char *
message_reason(unsigned status)
{
    static const struct {
        unsigned status;
        const char *reason;
    } reasons[] = {
        { 200, "OK" },
        { 400, "Bad Request" },
        { 403, "Forbidden" },
        { 404, "Not Found" },
        { 405, "Method Not Allowed" },
        { 412, "Precondition Failed" },
        { 413, "Content Too Large" },
        { 429, "Too Many Requests" },
        { 431, "Request Header Fields Too Large" },
        { 502, "Bad Gateway" },
        { 504, "Gateway Timeout" },
        { 503, "Service Unavailable" },
    };

    for (size_t i = 0; i < COUNT(reasons); i++) {
        if (reasons[i].status == status)
            return reasons[i].reason;
    }
    return "";
}
