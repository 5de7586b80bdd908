#include "cli/term/traffic.h"

#include "base/text.h"

#define ARROW " -> "
#define RULE " [policy:"
#define SCHEME " http://"

static bool
is_repeated(const char *text, const char *mark)
{
    const char *first = strstr(text, mark);

    return first != NULL && strstr(first + 1, mark) != NULL;
}

/* Ends the text at the mark, and returns what followed it, or NULL if there is none. */
static char *
cut(char *text, const char *mark)
{
    char *found = strstr(text, mark);

    if (found == NULL)
        return NULL;
    *found = '\0';
    return found + strlen(mark);
}

bool
traffic_parse(const char *line, struct arena *arena, struct traffic *traffic)
{
    if (text_after(line, "NET:") == NULL && text_after(line, "HTTP:") == NULL)
        return false;

    char *verdict = cut(arena_strdup(arena, line), "] ");
    char *rest = verdict == NULL ? NULL : cut(verdict, " ");
    if (rest == NULL)
        return false;

    *traffic = (struct traffic){ .verdict = verdict, .target = rest, .program = "" };
    if (is_repeated(rest, ARROW) || is_repeated(rest, RULE))
        return true;

    cut(rest, RULE);
    char *target = cut(rest, ARROW);
    if (target == NULL)
        return true;

    const char *address = cut(target, SCHEME);
    char *process_id = strrchr(rest, '(');

    if (process_id != NULL)
        *process_id = '\0';
    traffic->program = rest;
    traffic->target = address == NULL ? target : arena_printf(arena, "%s %s", target, address);
    return true;
}
