#include "egress/rules/sigv4.h"

#include <ctype.h>
#include <fnmatch.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <time.h>

#include "base/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define HASH_SIZE SHA256_DIGEST_LENGTH

/* A header or a parameter. `order` keeps the values of a repeated header as they came. */
struct pair {
    const char *name;
    const char *value;
    size_t order;
};

static const char *
hex_of(const uint8_t hash[HASH_SIZE], struct arena *arena)
{
    char *digits = arena_alloc(arena, 2 * HASH_SIZE + 1, 1);

    text_hex(digits, hash, HASH_SIZE);
    return digits;
}

static const char *
hash_of(const void *data, size_t size, struct arena *arena)
{
    uint8_t hash[HASH_SIZE];

    SHA256(data, size, hash);
    return hex_of(hash, arena);
}

static int
compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    int by_name = strcmp(a->name, b->name);

    if (by_name != 0)
        return by_name;
    return a->order != b->order ? (a->order < b->order ? -1 : 1) : strcmp(a->value, b->value);
}

enum {
    KEEP_SLASHES = 1,
    DECODE_FIRST = 2,
    PLUS_IS_SPACE = 4,
};

static const char *
encode(const char *text, size_t length, unsigned how, struct arena *arena)
{
    cleanup_buffer struct buffer output = { 0 };

    for (size_t i = 0; i < length; i++) {
        uint8_t byte = text[i] == '+' && (how & PLUS_IS_SPACE) ? ' ' : (uint8_t)text[i];

        if ((how & DECODE_FIRST) && byte == '%' && i + 2 < length &&
            isxdigit((uint8_t)text[i + 1]) && isxdigit((uint8_t)text[i + 2])) {
            byte = (uint8_t)strtoul((const char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
            i += 2;
        }

        if (isalnum(byte) || (byte != 0 && strchr("-._~", byte) != NULL) ||
            (text[i] == '/' && (how & KEEP_SLASHES)))
            buffer_append(&output, &byte, 1);
        else
            buffer_printf(&output, "%%%02X", byte);
    }
    return arena_strdup(arena, buffer_text(&output));
}

/* S3 signs a key's name escaped once. Every other service escapes the escapes. */
static void
write_path(struct buffer *output, const char *target, const char *service, struct arena *arena)
{
    bool is_s3 = text_equal(service, "s3") || text_after(service, "s3-") != NULL ||
                 text_equal(service, "s3express");

    buffer_append_text(output, encode(target, strcspn(target, "?"),
                                      KEEP_SLASHES | (is_s3 ? DECODE_FIRST : 0), arena));
}

static void
write_query(struct buffer *output, const char *target, struct arena *arena)
{
    const char *mark = strchr(target, '?');
    struct strings words = text_split(arena, mark == NULL ? "" : mark + 1, '&');
    struct pair *pairs = arena_alloc(arena, words.count + 1, sizeof(*pairs));
    size_t count = 0;

    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        size_t length = strcspn(word, "=");
        const char *value = word + length + (word[length] == '=');

        if (text_empty(word))
            continue;
        pairs[count].name = encode(word, length, DECODE_FIRST | PLUS_IS_SPACE, arena);
        pairs[count++].value = encode(value, strlen(value), DECODE_FIRST | PLUS_IS_SPACE, arena);
    }

    qsort(pairs, count, sizeof(*pairs), compare_pairs);
    for (size_t i = 0; i < count; i++)
        buffer_printf(output, "%s%s=%s", i == 0 ? "" : "&", pairs[i].name, pairs[i].value);
}

/* Those that AWS requires. A proxy on the way may change others. */
static bool
is_signed(const char *name)
{
    return text_after(name, "x-amz-") != NULL || text_equal(name, "content-type") ||
           text_equal(name, "content-md5");
}

static const char *
lower_case(const char *text, struct arena *arena)
{
    char *copy = arena_strdup(arena, text);

    for (char *at = copy; *at != '\0'; at++)
        *at = (char)tolower((uint8_t)*at);
    return copy;
}

static void
write_squeezed(struct buffer *output, const char *value)
{
    for (const char *gap = ""; *(value += strspn(value, " \t")) != '\0'; gap = " ") {
        size_t length = strcspn(value, " \t");

        buffer_printf(output, "%s%.*s", gap, (int)length, value);
        value += length;
    }
}

/* Returns their names. Each line starts with its break. */
static const char *
write_headers(struct buffer *output, const struct head *head, struct arena *arena)
{
    struct pair *pairs = arena_alloc(arena, head->fields.count + 1, sizeof(*pairs));
    struct strings names = { 0 };
    size_t count = 0;

    pairs[count++] = (struct pair){ "host", head->authority, 0 };
    for (size_t i = 0; i < head->fields.count; i++) {
        const char *name = lower_case(head->fields.items[i].name, arena);

        if (is_signed(name))
            pairs[count++] = (struct pair){ name, head->fields.items[i].value, i };
    }

    qsort(pairs, count, sizeof(*pairs), compare_pairs);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && text_equal(pairs[i].name, pairs[i - 1].name)) {
            buffer_append_text(output, ",");
        } else {
            buffer_printf(output, "\n%s:", pairs[i].name);
            strings_add(&names, arena, pairs[i].name);
        }
        write_squeezed(output, pairs[i].value);
    }
    return text_join(arena, names.items, names.count, ";");
}

static void
drop_signature(struct fields *fields)
{
    static const char *const names[] = { "authorization", "x-amz-date", "x-amz-security-token",
                                         "x-amz-content-sha256" };
    size_t kept = 0;

    for (size_t i = 0; i < fields->count; i++) {
        bool is_kept = true;

        for (size_t j = 0; j < COUNT(names); j++)
            is_kept = is_kept && strcasecmp(fields->items[i].name, names[j]) != 0;
        if (is_kept)
            fields->items[kept++] = fields->items[i];
    }
    fields->count = kept;
}

/* Each step's code is the key of the next. */
static const char *
signature_of(const struct sigv4 *signer, const char *day, const char *text, struct arena *arena)
{
    const char *const steps[] = { day, signer->region, signer->service, "aws4_request", text };
    const void *key = arena_printf(arena, "AWS4%s", signer->key);
    size_t size = strlen(key);

    for (size_t i = 0; i < COUNT(steps); i++) {
        key = must_allocate(HMAC(EVP_sha256(), key, (int)size, (const uint8_t *)steps[i],
                                 strlen(steps[i]), arena_alloc(arena, HASH_SIZE, 1), NULL));
        size = HASH_SIZE;
    }
    return hex_of(key, arena);
}

static const char *
stamp_of(int64_t time_ms, struct arena *arena)
{
    time_t seconds = (time_t)(time_ms / 1000);
    char stamp[sizeof("20300131T093000Z")] = "";
    struct tm parts;

    if (gmtime_r(&seconds, &parts) != NULL)
        (void)strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", &parts);
    return arena_strdup(arena, stamp);
}

void
sigv4_sign(const struct sigv4 *signer, struct head *head, struct slice body, struct arena *arena)
{
    cleanup_buffer struct buffer request = { 0 };
    const char *stamp = stamp_of(signer->time_ms, arena);
    const char *day = arena_copy(arena, stamp, strcspn(stamp, "T"));
    const char *scope =
        arena_printf(arena, "%s/%s/%s/aws4_request", day, signer->region, signer->service);
    const char *payload =
        signer->payload != NULL ? signer->payload : hash_of(body.data, body.size, arena);

    drop_signature(&head->fields);
    fields_add(&head->fields, arena, "x-amz-date", stamp);
    fields_add(&head->fields, arena, "x-amz-content-sha256", payload);
    if (signer->token != NULL)
        fields_add(&head->fields, arena, "x-amz-security-token",
                   arena_strdup(arena, signer->token));

    buffer_printf(&request, "%s\n", head->method);
    write_path(&request, head->target, signer->service, arena);
    buffer_append_text(&request, "\n");
    write_query(&request, head->target, arena);
    const char *names = write_headers(&request, head, arena);
    buffer_printf(&request, "\n\n%s\n%s", names, payload);

    const char *text = arena_printf(arena, ALGORITHM "\n%s\n%s\n%s", stamp, scope,
                                    hash_of(request.data, request.size, arena));
    fields_add(&head->fields, arena, "authorization",
               arena_printf(arena, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                            signer->key_id, scope, names, signature_of(signer, day, text, arena)));
}

const char *
sigv4_region(struct arena *arena, const char *host)
{
    struct strings labels = text_split(arena, host, '.');

    /* From the right, since a bucket may be named like a region. */
    for (size_t i = labels.count; i-- > 0;) {
        const char *label = labels.items[i];

        if (text_equal(label, "s3"))
            break;
        if (text_after(label, "s3-") != NULL)
            label += strlen("s3-");
        if (fnmatch("[a-z][a-z]-[a-z]*-[0-9]", label, 0) == 0)
            return label;
    }

    /* A service without regions, and S3's oldest name, sign for the first. */
    return text_ends_with(host, ".amazonaws.com") ? "us-east-1" : NULL;
}
