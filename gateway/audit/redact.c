#include "gateway/audit/redact.h"

#include <ctype.h>

#include "base/text.h"

#define MASK "***"
#define MAX_LINE 1024

/* Only a secret's start is searched for, and what follows is then compared. */
static void
hide_secret(struct slice text, size_t kept, const char *secret, bool *hidden)
{
    size_t sought = strnlen(secret, REDACT_LOOKAHEAD);
    size_t end = MIN(text.size, kept + sought - 1);

    for (size_t at = 0; sought >= REDACT_MIN_SECRET && at < kept;) {
        const uint8_t *found = memmem(text.data + at, end - at, secret, sought);
        size_t same = 0;

        if (found == NULL)
            return;

        at = (size_t)(found - text.data);
        while (secret[same] != '\0' && at < kept && text.data[at] == (uint8_t)secret[same]) {
            hidden[at++] = true;
            same++;
        }
    }
}

static bool
ends_variable_name(const char *text, size_t equals)
{
    size_t start = equals;

    while (start > 0 && (isupper((unsigned char)text[start - 1]) ||
                         isdigit((unsigned char)text[start - 1]) || text[start - 1] == '_'))
        start--;
    return start < equals && !isdigit((unsigned char)text[start]) &&
           (start == 0 || !islower((unsigned char)text[start - 1]));
}

/* A value ends where code could begin, so that this hides nothing that runs. */
static void
hide_assignments(const char *text, size_t kept, bool *hidden)
{
    for (size_t at = 0; at < kept; at++) {
        if (text[at] != '=' || !ends_variable_name(text, at))
            continue;

        const char *stops = text[at + 1] == '\''  ? "'\n"
                            : text[at + 1] == '"' ? "\"$`\n"
                                                  : " \t\n;&|<>()$`'\"";
        size_t start = at + 1 + (text[at + 1] == '\'' || text[at + 1] == '"');
        size_t length = strcspn(text + start, stops);

        memset(hidden + start, true, length);
        at = start + length - 1;
    }
}

char *
redact(struct slice text, size_t most, const struct strings *secrets, struct arena *arena)
{
    size_t kept = MIN(text.size, most);
    cleanup_buffer struct buffer shown = { 0 };

    /* Cuts between characters. */
    while (kept > 0 && kept < text.size && (text.data[kept] & 0xc0) == 0x80)
        kept--;
    if (kept == 0)
        return arena_strdup(arena, "");

    cleanup_free bool *hidden = xcalloc(kept + 1, sizeof(*hidden));
    cleanup_free char *start = xcalloc(kept + 1, 1);

    /* A shell reads on past a NUL, so we must. */
    for (size_t at = 0; at < kept; at++)
        start[at] = (char)(text.data[at] == '\0' ? '?' : text.data[at]);

    memset(hidden, secrets->count > REDACT_MAX_SECRETS, kept);
    hide_assignments(start, kept, hidden);
    for (size_t i = 0; i < secrets->count && secrets->count <= REDACT_MAX_SECRETS; i++)
        hide_secret(text, kept, secrets->items[i], hidden);

    for (size_t at = 0; at < kept; at++) {
        if (!hidden[at])
            buffer_append(&shown, &start[at], 1);
        else if (at == 0 || !hidden[at - 1])
            buffer_append_text(&shown, MASK);
    }

    const char *result = buffer_text(&shown);
    return text_is_utf8(result, shown.size) ? arena_strdup(arena, result)
                                            : text_escaped(arena, result);
}

static bool
is_named(const char *program, const char *const *names)
{
    for (; *names != NULL; names++) {
        const char *version = text_after(basename(program), *names);

        if (version != NULL && version[strspn(version, "0123456789.")] == '\0')
            return true;
    }
    return false;
}

/* A line that a shell is given, such as `cd src && python3 -`, is judged by its last command. */
static bool
line_reads_script(const char *line)
{
    cleanup_arena struct arena arena = { 0 };
    const char *last = line + strlen(line);

    /* How langchain-nacre sends a command that is too long for an argument. */
    if (text_equal(line, "eval \"$(cat)\""))
        return true;

    while (last > line && strchr(";&\n", last[-1]) == NULL)
        last--;
    if (strlen(last) > MAX_LINE || strpbrk(last, "|<") != NULL)
        return false;

    struct strings words = text_split(&arena, last + strspn(last, " \t"), ' ');
    return redact_stdin_is_script(words.items, words.count);
}

bool
redact_stdin_is_script(const char *const *arguments, size_t count)
{
    static const char *const shells[] = { "sh", "bash", "dash", "ash", "ksh", "zsh", NULL };
    static const char *const others[] = { "python", "node", "perl", "ruby", "php", "lua", NULL };
    static const char *const wrappers[] = { "env",    "exec", "nice",    "nohup", "setsid",
                                            "stdbuf", "time", "timeout", "uv",    NULL };
    bool is_wrapped = count > 0 && is_named(arguments[0], wrappers);
    size_t at = 0;

    while (at < count && !is_named(arguments[at], shells) && !is_named(arguments[at], others))
        at++;
    if (at == count || (at > 0 && !is_wrapped))
        return false;

    bool is_shell = is_named(arguments[at], shells);
    while (++at < count) {
        const char *word = arguments[at];
        const char *letters = word[0] == '-' && word[1] != '-' ? word + 1 : "";

        if (is_shell && strchr(letters, 'c') != NULL)
            return at + 1 < count && line_reads_script(arguments[at + 1]);
        if (text_equal(word, "-") || text_equal(word, "/dev/stdin") ||
            (is_shell && strchr(letters, 's') != NULL))
            return true;
        if (word[0] != '-' || (!is_shell && strpbrk(letters, "cem") != NULL))
            return false;
        at += is_shell && text_ends_with(letters, "o");
    }
    return true;
}
