#include "cli/image/ignore.h"

#include "base/buffer.h"
#include "base/text.h"
#include "policy/glob.h"

struct ignore_rule {
    const char *pattern;
    const char *below; /* matches what is in a folder that the pattern matches */
    bool is_exception;
};

/* Without empty names, "." and "..", and in the notation of policy/glob.h. */
static const char *
translate(struct arena *arena, const char *pattern)
{
    cleanup_buffer struct buffer glob = { 0 };
    struct strings names = { 0 };

    for (char *rest = arena_strdup(arena, pattern), *name; (name = strsep(&rest, "/")) != NULL;) {
        if (text_equal(name, "..") && names.count > 0)
            names.count--;
        else if (!text_empty(name) && !text_equal(name, "."))
            strings_add(&names, arena, name);
    }

    for (const char *at = text_join(arena, names.items, names.count, "/"); *at != '\0'; at++) {
        if (*at == '{' || *at == '}')
            buffer_append_text(&glob, "\\");
        buffer_append(&glob, at, 1);

        if (at[0] == '\\' && at[1] != '\0') {
            buffer_append(&glob, ++at, 1);
        } else if (at[0] == '[' && at[1] == '^') {
            buffer_append_text(&glob, "!");
            at++;
        }
    }
    return arena_strdup(arena, buffer_text(&glob));
}

int
ignore_parse(struct ignore *ignore, struct arena *arena, const char *text, struct error *error)
{
    struct strings lines = text_split(arena, text_unmarked(text), '\n');

    *ignore = (struct ignore){ arena_alloc(arena, lines.count + 1, sizeof(struct ignore_rule)), 0 };
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        bool is_exception = *line == '!';
        const char *pattern =
            translate(arena, is_exception ? line + 1 + strspn(line + 1, " \t") : line);

        if (*line == '#' || text_empty(pattern))
            continue;
        if (glob_check(pattern, error) < 0)
            return error_wrap(error, "line %zu", i + 1);

        ignore->rules[ignore->count++] =
            (struct ignore_rule){ pattern, arena_printf(arena, "%s/**", pattern), is_exception };
    }
    return 0;
}

bool
ignore_excludes(const struct ignore *ignore, const char *path)
{
    for (size_t i = ignore->count; i-- > 0;) {
        const struct ignore_rule *rule = &ignore->rules[i];

        if (glob_match(rule->pattern, path, '/') || glob_match(rule->below, path, '/'))
            return !rule->is_exception;
    }
    return false;
}

bool
ignore_may_spare_below(const struct ignore *ignore, const char *folder)
{
    for (size_t i = 0; i < ignore->count; i++) {
        const char *pattern = ignore->rules[i].pattern;
        size_t literal = MIN(strcspn(pattern, "*?[\\"), strlen(folder));

        if (ignore->rules[i].is_exception && strncmp(pattern, folder, literal) == 0)
            return true;
    }
    return false;
}
