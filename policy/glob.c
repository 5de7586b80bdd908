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

/* The first comma or brace from here on that is not in a class or escaped, or else the NUL. */
static const char *
alternative_end(const char *at)
{
    while (strchr(",{}", *at) == NULL)
        at = element_end(at) + 1;
    return at;
}

/* The brace that closes the choice at `open`, or NULL. */
static const char *
choice_end(const char *open)
{
    const char *at = alternative_end(open + 1);

    while (*at == ',')
        at = alternative_end(at + 1);
    return *at == '}' ? at : NULL;
}

static bool take_part(struct match *, const char *part, const char *end, bool starts_segment);

/* Each alternative goes on from the same lengths, and what they reach is put together. */
static bool
take_choice(struct match *match, const char *open, bool starts_segment)
{
    bool before[GLOB_MAX_TEXT + 1], reached[GLOB_MAX_TEXT + 1];
    const struct match start = *match;
    size_t known = start.most - start.least + 1;

    memcpy(before, &match->ends[start.least], known);
    memset(&match->ends[start.least], false, match->length - start.least + 1);
    match->least = SIZE_MAX;
    match->most = 0;

    for (const char *at = open; *at != '}'; at = alternative_end(at + 1)) {
        struct match branch = start;

        branch.ends = reached;
        memcpy(&reached[start.least], before, known);
        if (!take_part(&branch, at + 1, alternative_end(at + 1), starts_segment))
            continue;

        for (size_t i = branch.least; i <= branch.most; i++)
            match->ends[i] = match->ends[i] || reached[i];
        match->least = MIN(match->least, branch.least);
        match->most = MAX(match->most, branch.most);
    }
    return match->least <= match->most;
}

/* The whole pattern, or an alternative, in which there is no further choice. */
static bool
take_part(struct match *match, const char *part, const char *end, bool starts_segment)
{
    for (const char *at = part; at < end; starts_segment = at[-1] == '/') {
        size_t stars = strspn(at, "*");
        const char *close = *at == '{' ? choice_end(at) : NULL;

        if (stars > 1 && at[stars] == '/' && starts_segment) {
            take_segments(match);
            at += stars + 1;
        } else if (stars > 0) {
            take_star(match, (char)(stars > 1 ? GLOB_NO_SEPARATOR : match->separator));
            at += stars;
        } else {
            const char *last = close != NULL ? close : element_end(at);

            if (close ? !take_choice(match, at, starts_segment) : !take_element(match, at, last))
                return false;
            at = last + 1;
        }
    }
    return true;
}

bool
glob_match(const char *pattern, const char *text, char separator)
{
    bool ends[GLOB_MAX_TEXT + 1];
    struct match match = { text, strlen(text), separator, 0, 0, ends };

    if (match.length > GLOB_MAX_TEXT)
        return false;

    ends[0] = true;
    return take_part(&match, pattern, pattern + strlen(pattern), true) &&
           match.most == match.length;
}

bool
glob_is_pattern(const char *text)
{
    return strpbrk(text, "*?[{") != NULL;
}

bool
glob_has_choice(const char *pattern)
{
    const char *at = pattern;

    while (*at != '\0' && *at != '{')
        at = element_end(at) + 1;
    return *at == '{';
}

int
glob_check(const char *pattern, struct error *error)
{
    for (const char *at = pattern; *at != '\0'; at = element_end(at) + 1) {
        /* Whoever writes /users/{id} means any user, and would get only the word. */
        if (*at == '{' && (choice_end(at) == NULL || *alternative_end(at + 1) != ','))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "\"%s\": braces hold one choice such as {a,b}; write * for any name, "
                             "or \\{ for a brace",
                             pattern);
        if ((*at == '[' || *at == '\\') && element_end(at) == at)
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "\"%s\" has an unfinished %c; write \\%c for the character itself",
                             pattern, *at, *at);
    }
    return 0;
}
