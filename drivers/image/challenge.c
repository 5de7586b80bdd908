#include "drivers/image/challenge.h"

#include <stdbool.h>
#include <string.h>

#define SPACE " \t"

static bool
is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

/* Rewrites the value where it stands, and moves `*cursor` past it. */
static const char *
take_value(char **cursor)
{
    char *value = *cursor + strspn(*cursor, SPACE), *from = value, *to = value;

    if (*from == '"') {
        for (from++; *from != '\0' && *from != '"'; from++) {
            if (from[0] == '\\' && from[1] != '\0')
                from++;
            *to++ = *from;
        }
    } else {
        to = from += strcspn(from, SPACE ",");
    }

    *cursor = *from == '\0' ? from : from + 1;
    *to = '\0';
    return value;
}

struct challenge
challenge_parse(struct arena *arena, const char *header)
{
    struct challenge challenge = { CHALLENGE_UNKNOWN, "", "" };
    char *cursor = arena_strdup(arena, header);

    while (*(cursor += strspn(cursor, SPACE ",")) != '\0') {
        const char *word = cursor;
        size_t length = strcspn(word, SPACE ",=");

        cursor += length;
        cursor += strspn(cursor, SPACE);
        if (*cursor == '=') {
            cursor++;

            const char *value = take_value(&cursor);
            if (challenge.scheme == CHALLENGE_BEARER && is_word(word, length, "realm"))
                challenge.realm = value;
            if (challenge.scheme == CHALLENGE_BEARER && is_word(word, length, "service"))
                challenge.service = value;
        } else if (challenge.scheme == CHALLENGE_BEARER) {
            break;
        } else if (is_word(word, length, "Bearer")) {
            challenge.scheme = CHALLENGE_BEARER;
        } else if (is_word(word, length, "Basic")) {
            challenge.scheme = CHALLENGE_BASIC;
        }
    }
    return challenge;
}
