/* The tokens of a GraphQL document, for graphql.c. */
#pragma once

#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_BAD,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_PUNCTUATOR, /* one character, or three dots */
};

struct token {
    enum token_kind kind;
    const char *text;
    size_t length;
};

/* The first token of the text, after white space, commas and comments. */
struct token graphql_token(const char *text);
