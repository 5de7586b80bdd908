#include "policy/values.h"

#include "base/number.h"
#include "base/text.h"
#include "policy/address.h"
#include "policy/canonical.h"
#include "policy/glob.h"
#include "policy/host.h"
#include "policy/protocol.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

static int
refuse(const char *text, const char *why, struct error *error)
{
    return error_set(error, ERROR_INVALID_ARGUMENT, "\"%.300s\" %s", text, why);
}

static bool
consists_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static int
check_among(const char *text, const char *const *words, size_t count, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };

    for (size_t i = 0; i < count; i++) {
        if (text_equal(text, words[i]))
            return 0;
    }

    const char *list = text_join(&scratch, words, count, ", ");
    const char *nearest = text_nearest(text, words, count);
    if (nearest == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%.300s\" is not one of: %s", text, list);
    return error_set(error, ERROR_INVALID_ARGUMENT,
                     "\"%s\" is not one of: %s; did you mean \"%s\"?", text, list, nearest);
}

static bool
climbs(const char *path)
{
    return strstr(path, "/../") != NULL || text_ends_with(path, "/..");
}

int
value_check_text(const char *text, struct error *error)
{
    size_t length = strlen(text);

    if (length > VALUE_MAX_LENGTH)
        return error_set(error, ERROR_INVALID_ARGUMENT, "is longer than %d bytes",
                         VALUE_MAX_LENGTH);
    if (!text_is_utf8(text, length))
        return error_set(error, ERROR_INVALID_ARGUMENT, "is not UTF-8");

    for (size_t i = 0; i < length; i++) {
        if ((uint8_t)text[i] < ' ' || text[i] == 0x7f)
            return error_set(error, ERROR_INVALID_ARGUMENT, "has the control character 0x%02x",
                             text[i]);
    }
    return 0;
}

int
value_check_read_only_path(const char *path, struct error *error)
{
    if (path[0] != '/')
        return refuse(path, "is not an absolute path: start it with /", error);
    if (climbs(path))
        return refuse(path, "has a .. in it: write the path that it leads to", error);
    return 0;
}

int
value_check_read_write_path(const char *path, struct error *error)
{
    if (value_check_read_only_path(path, error) < 0)
        return -1;
    if (consists_of(path, "/."))
        return refuse(path, "would make everything writable: list the folders instead", error);
    return 0;
}

int
value_check_compatibility(const char *word, struct error *error)
{
    return check_among(word, (const char *[]){ "best_effort", "hard_requirement" }, 2, error);
}

int
value_check_identity(const char *identity, struct error *error)
{
    uint64_t number;

    if (text_equal(identity, "root") || consists_of(identity, "0"))
        return refuse(identity, "is root, which commands never run as: use sandbox", error);
    if (consists_of(identity, DIGITS))
        return number_parse(identity, 1, UINT32_MAX - 1, &number, error);
    if (identity[0] == '-' || !consists_of(identity, LETTERS DIGITS "._-"))
        return refuse(identity, "is neither a name nor a number from 1 to 4294967294", error);
    return 0;
}

int
value_check_host(const char *host, struct error *error)
{
    char pattern[HOST_SIZE];

    return host_normalize_pattern(host, pattern, error);
}

int
value_check_protocol(const char *word, struct error *error)
{
    return check_among(word, &protocol_words[1], PROTOCOL_COUNT - 1, error);
}

int
value_check_allowed_range(const char *text, struct error *error)
{
    struct address_range range;

    if (address_range_parse(text, &range, error) < 0)
        return -1;
    if (address_range_is_forbidden(&range))
        return refuse(text,
                      "covers loopback, link-local or unspecified addresses, which no policy opens",
                      error);
    return 0;
}

int
value_check_method(const char *method, struct error *error)
{
    if (!text_equal(method, "*") && !consists_of(method, LETTERS DIGITS "-_"))
        return refuse(method, "is not one HTTP method, or * for any", error);
    return 0;
}

int
value_check_operation_type(const char *word, struct error *error)
{
    static const char *const types[] = { "query", "mutation", "subscription", "*" };

    for (size_t i = 0; i < COUNT(types); i++) {
        if (strcasecmp(word, types[i]) == 0)
            return 0;
    }
    return check_among(word, types, COUNT(types), error);
}

int
value_check_persisted_queries(const char *word, struct error *error)
{
    return check_among(word, (const char *[]){ "deny", "allow_registered" }, 2, error);
}

int
value_check_revision(const char *date, struct error *error)
{
    if (!glob_match("20[0-9][0-9]-[01][0-9]-[0-3][0-9]", date, GLOB_NO_SEPARATOR))
        return refuse(date, "is not a revision of MCP, such as 2025-11-25", error);
    return 0;
}

int
value_check_pattern(const char *pattern, struct error *error)
{
    if (strlen(pattern) > VALUE_MAX_PATTERN_LENGTH)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a pattern may have at most %d bytes",
                         VALUE_MAX_PATTERN_LENGTH);
    return glob_check(pattern, error);
}

int
value_check_path_pattern(const char *pattern, struct error *error)
{
    const char *question = strchr(pattern, '?');

    if (pattern[0] != '/' && pattern[0] != '*')
        return refuse(pattern, "can match no request: start it with / or **", error);
    if (climbs(pattern) || strstr(pattern, "//") != NULL || strstr(pattern, "/./") != NULL)
        return refuse(pattern, "can match no request, whose //, . and .. are resolved first",
                      error);
    if (question != NULL && strchr(question, '=') != NULL)
        return refuse(pattern, "seems to hold a query: move that part under the key query", error);
    return value_check_pattern(pattern, error);
}

/* The longest decides how a request is read, and a choice is longer than what it matches. */
int
value_check_endpoint_path(const char *pattern, struct error *error)
{
    if (value_check_path_pattern(pattern, error) < 0)
        return -1;
    if (glob_has_choice(pattern))
        return refuse(pattern,
                      "has a choice, which only a rule's path may: write an endpoint for each",
                      error);
    return 0;
}

int
value_check_binary(const char *path, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };

    if (path[0] != '/' && text_after(path, "**") == NULL)
        return refuse(path, "is not an absolute path such as /usr/bin/curl", error);
    if (strchr(path, '*') == NULL)
        return 0;
    if (value_check_pattern(path, error) < 0)
        return -1;

    /* It is kept without a last slash, which a backslash may have needed. */
    return path[0] == '/' ? glob_check(canonical_path(&arena, path), error) : 0;
}

int
value_check_signing(const char *mode, struct error *error)
{
    if (text_equal(mode, "sigv4") || text_equal(mode, "sigv4:body") ||
        text_equal(mode, "sigv4:no_body"))
        return 0;
    return error_set(error, ERROR_INVALID_ARGUMENT,
                     "\"%.64s\" is not one of: sigv4, sigv4:body, sigv4:no_body", mode);
}

/* It goes into a header. */
int
value_check_signing_name(const char *name, struct error *error)
{
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._")] ==
        '\0')
        return 0;
    return error_set(error, ERROR_INVALID_ARGUMENT, "may hold only letters, digits and -._");
}
