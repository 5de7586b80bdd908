#include "oidc/jwt.h"

#include <strings.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"
#include "oidc/discovery.h"

#define DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
#define LAST_SECOND 253402300799.0 /* of the year 9999 */

#define refuse(error, ...) error_set(error, ERROR_UNAUTHENTICATED, __VA_ARGS__)

static bool
has_three_parts(const char *token)
{
    for (int dots = 0; dots < 2; dots++) {
        token += strspn(token, DIGITS);
        if (*token++ != '.')
            return false;
    }
    return token[strspn(token, DIGITS)] == '\0';
}

/* Duplicates are refused so that we and the library cannot read one header in two ways. */
static json_t *
read_part(const char *start)
{
    cleanup_free char *digits = xstrndup(start, strcspn(start, "."));
    cleanup_buffer struct buffer text = { 0 };

    if (!base64_decode(&text, digits))
        return NULL;

    const char *bytes = buffer_text(&text);
    json_auto_t *part = json_loadb(bytes, text.size, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(part) ? json_incref(part) : NULL;
}

static int
read_header(const char *token, json_t **header, struct error *error)
{
    if (strlen(token) > JWT_MAX_SIZE)
        return refuse(error, "the token is over the limit of %zu KiB", JWT_MAX_SIZE / KIB);
    if (!has_three_parts(token) || (*header = read_part(token)) == NULL)
        return refuse(error, "the token is not a JWT; the provider must issue those for access");
    if (strcasecmp(json_text_at(*header, "alg"), "none") == 0 || text_ends_with(token, "."))
        return refuse(error, "the token is unsigned");
    if (json_object_get(*header, "crit") != NULL)
        return refuse(error, "the token depends on an extension (crit) that is not supported");
    return 0;
}

const char *
jwt_key_id(const char *token, struct arena *arena)
{
    json_auto_t *header = NULL;
    struct error ignored;

    if (read_header(token, &header, &ignored) < 0 || text_empty(json_text_at(header, "kid")))
        return NULL;
    return arena_strdup(arena, json_text_at(header, "kid"));
}

static int
check_address(const json_t *claims, const struct jwt_expectation *expected, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings audiences = json_strings_at(&arena, claims, "aud");

    if (!discovery_is_same_issuer(json_text_at(claims, "iss"), expected->issuer))
        return refuse(error, "the token is from the issuer \"%.256s\", not \"%s\"",
                      json_text_at(claims, "iss"), expected->issuer);

    if (json_is_string(json_at(claims, "aud")))
        strings_add(&audiences, &arena, json_text_at(claims, "aud"));
    if (!strings_contain(&audiences, expected->audience))
        return refuse(error, "the token is for the audience \"%.256s\", not \"%s\"",
                      text_join(&arena, audiences.items, audiences.count, ", "),
                      expected->audience);
    return 0;
}

static int64_t
time_ms(const json_t *seconds)
{
    return (int64_t)(1000 * MAX(0, MIN(json_number_value(seconds), LAST_SECOND)));
}

static int
check_times(const json_t *claims, int64_t now_ms, struct error *error)
{
    const json_t *start = json_at(claims, "nbf"), *end = json_at(claims, "exp");
    char shown[CLOCK_TEXT_SIZE];

    if (!json_is_number(end) || (start != NULL && !json_is_number(start)))
        return refuse(error, "the token does not say when it is valid (exp, nbf)");
    if (time_ms(end) <= now_ms) {
        clock_format(time_ms(end), shown);
        return refuse(error, "the token expired at %s; run `openshell gateway login`", shown);
    }
    if (time_ms(start) > now_ms + JWT_MAX_EARLY_MS) {
        clock_format(time_ms(start), shown);
        return refuse(error, "the token is not valid until %s; check the clocks", shown);
    }
    return 0;
}

/* Two subjects must not look alike in a log, where control characters are spelled out. */
static int
check_subject(const char *subject, struct error *error)
{
    char shown[JWT_MAX_SUBJECT + 1];

    text_escape(shown, sizeof(shown), subject);
    if (text_empty(subject) || !text_equal(shown, subject))
        return refuse(error, "the token must have a subject (sub) of 1 to %d printable bytes",
                      JWT_MAX_SUBJECT);
    return 0;
}

json_t *
jwt_verify(const char *token, const struct keyset *keys, const struct jwt_expectation *expected,
           struct error *error)
{
    json_auto_t *header = NULL;

    if (read_header(token, &header, error) < 0 ||
        keyset_verify(keys, json_text_at(header, "kid"), json_text_at(header, "alg"), token,
                      error) < 0)
        return NULL;

    json_auto_t *claims = read_part(strchr(token, '.') + 1);
    if (claims == NULL) {
        refuse(error, "the token's claims cannot be read");
        return NULL;
    }
    if (check_address(claims, expected, error) < 0 ||
        check_times(claims, expected->now_ms, error) < 0 ||
        check_subject(json_text_at(claims, "sub"), error) < 0)
        return NULL;
    return json_incref(claims);
}

const json_t *
jwt_claim(const json_t *claims, const char *path)
{
    /* Some providers name their own claims with URLs, which have dots. */
    const json_t *claim = json_object_get(claims, path);

    return claim != NULL ? claim : json_at(claims, path);
}
