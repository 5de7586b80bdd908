#include "policy/glob.h"

#include <stdint.h>
#include <string.h>

/*
 * The pattern is read once, keeping every length of text that the part read so far can match, so
 * nothing is ever tried twice. Only ends[least] to ends[most] have a meaning.
 */
struct match {
    const char *text;
    size_t length;
    char separator;

    size_t least;
    size_t most;
    bool *ends;
};

/* The bracket that closes the class at `open`, or NULL. One that comes first is a member. */
static const char *
class_end(const char *open)
{
    const char *first = open + 1 + (open[1] == '!' || open[1] == '^');

    return *first == '\0' ? NULL : strchr(first + 1, ']');
}

static bool
class_has(const char *open, const char *close, uint8_t byte)
{
    bool negated = open[1] == '!' || open[1] == '^';

    for (const char *at = open + 1 + negated; at < close; at++) {
        uint8_t low = (uint8_t)*at;

        if (at[1] == '-' && at + 2 < close)
            at += 2;
        if (low <= byte && byte <= (uint8_t)*at)
            return !negated;
    }
    return negated;
}

/* The last character of the element, other than a star, that starts here. */
static const char *
element_end(const char *element)
{
    const char *close = *element == '[' ? class_end(element) : NULL;

    if (close != NULL)
        return close;
    return element + (element[0] == '\\' && element[1] != '\0');
}

static bool
element_matches(const char *element, const char *end, char character, char separator)
{
    if (*element == '?')
        return character != separator;
    if (*element == '[' && end > element)
        return character != separator && class_has(element, end, (uint8_t)character);
    return character == *end;
}

/* Returns false if nothing can match any more. */
static bool
take_element(struct match *match, const char *element, const char *end)
{
    size_t first = match->least;
    bool any = false;

    for (size_t i = MIN(match->most + 1, match->length); i > first; i--) {
        match->ends[i] = match->ends[i - 1] &&
                         element_matches(element, end, match->text[i - 1], match->separator);
        if (!match->ends[i])
            continue;

        if (!any)
            match->most = i;
        match->least = i;
        any = true;
    }
    return any;
}

static void
take_star(struct match *match, char barrier)
{
    size_t known = match->most;

    for (size_t i = match->least + 1; i <= match->length; i++) {
        match->ends[i] =
            (i <= known && match->ends[i]) || (match->ends[i - 1] && match->text[i - 1] != barrier);
        if (match->ends[i])
            match->most = i;
        else if (i > known)
            break;
    }
}

/* Any number of whole segments, each with its slash. */
static void
take_segments(struct match *match)
{
    size_t known = match->most;

    for (size_t i = match->least + 1; i <= match->length; i++) {
        match->ends[i] = (i <= known && match->ends[i]) || match->text[i - 1] == '/';
        if (match->ends[i])
            match->most = i;
    }
}

bool
glob_match(const char *pattern, const char *text, char separator)
{
    bool ends[GLOB_MAX_TEXT + 1];
    struct match match = { text, strlen(text), separator, 0, 0, ends };

    if (match.length > GLOB_MAX_TEXT)
        return false;

    ends[0] = true;
    for (const char *at = pattern; *at != '\0';) {
        size_t stars = strspn(at, "*");

        if (stars == 0) {
            const char *end = element_end(at);

            if (!take_element(&match, at, end))
                return false;
            at = end + 1;
        } else if (stars > 1 && at[stars] == '/' && (at == pattern || at[-1] == '/')) {
            take_segments(&match);
            at += stars + 1;
        } else {
            take_star(&match, (char)(stars > 1 ? GLOB_NO_SEPARATOR : separator));
            at += stars;
        }
    }
    return match.most == match.length;
}

int
glob_check(const char *pattern, struct error *error)
{
    for (const char *at = pattern; *at != '\0'; at = element_end(at) + 1) {
        if (*at == '{')
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "\"%s\": {a,b} is not supported; list each, or write \\{ for a brace",
                             pattern);
        if ((*at == '[' || *at == '\\') && element_end(at) == at)
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "\"%s\" has an unfinished %c; write \\%c for the character itself",
                             pattern, *at, *at);
    }
    return 0;
}
