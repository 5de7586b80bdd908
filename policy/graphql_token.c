#include "policy/graphql_token.h"

#include <ctype.h>
#include <stdint.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define TRIPLE_QUOTE "\"\"\""

/* Each of these returns what follows the thing that starts at `at`, or NULL if that is bad. */

static bool
starts_with(const char *at, const char *prefix)
{
    return strncmp(at, prefix, strlen(prefix)) == 0;
}

static bool
is_in_name(char character)
{
    return isalnum((uint8_t)character) || character == '_';
}

/* A control character, or one of Unicode's other ends of a line: only some servers stop at it. */
static bool
may_end_line(const char *at)
{
    return ((uint8_t)*at < ' ' && *at != '\t') || starts_with(at, "\xc2\x85") ||
           starts_with(at, "\xe2\x80\xa8") || starts_with(at, "\xe2\x80\xa9");
}

static const char *
skip_comment(const char *at)
{
    while (!may_end_line(at))
        at++;
    return *at == '\0' || *at == '\n' || starts_with(at, "\r\n") ? at : NULL;
}

static const char *
skip_block_string(const char *at)
{
    for (at += strlen(TRIPLE_QUOTE); *at != '\0'; at++) {
        if (starts_with(at, "\\\\" TRIPLE_QUOTE) || starts_with(at, TRIPLE_QUOTE "\""))
            return NULL;
        if (starts_with(at, TRIPLE_QUOTE))
            return at + strlen(TRIPLE_QUOTE);
        if (starts_with(at, "\\" TRIPLE_QUOTE))
            at += strlen(TRIPLE_QUOTE);
    }
    return NULL;
}

static const char *
skip_string(const char *at)
{
    for (at++; *at != '"'; at++) {
        if (*at == '\0' || *at == '\n' || *at == '\r')
            return NULL;
        if (*at != '\\')
            continue;

        at++;
        if (*at == '\0' || strchr("\"\\/bfnrtu", *at) == NULL)
            return NULL;
        if (*at == 'u' && at[1] != '{' && strspn(at + 1, DIGITS "abcdefABCDEF") < 4)
            return NULL;
    }
    return at + 1;
}

/* Only its end matters, and no name may start inside it. */
static const char *
skip_number(const char *at)
{
    at += strspn(at, DIGITS "+-.eE");
    return is_in_name(*at) ? NULL : at;
}

static const char *
skip_token(const char *at, enum token_kind *kind)
{
    if (*at == '"') {
        *kind = TOKEN_STRING;
        return starts_with(at, TRIPLE_QUOTE) ? skip_block_string(at) : skip_string(at);
    }
    if (isdigit((uint8_t)*at) || *at == '-') {
        *kind = TOKEN_NUMBER;
        return skip_number(at);
    }
    if (is_in_name(*at)) {
        *kind = TOKEN_NAME;
        while (is_in_name(*at))
            at++;
        return at;
    }

    *kind = TOKEN_PUNCTUATOR;
    if (starts_with(at, "..."))
        return at + 3;
    return strchr("!$&():=@[]{|}", *at) != NULL ? at + 1 : NULL;
}

struct token
graphql_token(const char *text)
{
    enum token_kind kind;

    for (text += strspn(text, " \t\r\n,"); *text == '#'; text += strspn(text, " \t\r\n,")) {
        const char *rest = skip_comment(text);

        if (rest == NULL)
            return (struct token){ TOKEN_BAD, text, 0 };
        text = rest;
    }
    if (*text == '\0')
        return (struct token){ TOKEN_END, text, 0 };

    const char *end = skip_token(text, &kind);
    if (end == NULL)
        return (struct token){ TOKEN_BAD, text, 0 };
    return (struct token){ kind, text, (size_t)(end - text) };
}
