#include "policy/command_pattern.h"

#include "base/text.h"
#include "policy/glob.h"
#include "policy/simple_command.h"

static struct strings
words_of(const char *pattern, struct arena *arena)
{
    struct strings words = { 0 };
    char *rest = arena_strdup(arena, pattern);

    for (const char *word; (word = strtok_r(rest, " \t", &rest)) != NULL;)
        strings_add(&words, arena, word);
    return words;
}

/* Which matches_word would never take. */
static bool
offers_option(const char *glob)
{
    const char *later = strstr(glob, ",-");

    return *glob == '{' && (glob[1] == '-' || (later != NULL && later < strchr(glob, '}')));
}

static int
check(const char *pattern, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings words = words_of(pattern, &arena);

    if (words.count == 0 || strlen(pattern) > COMMAND_PATTERN_MAX_LENGTH)
        return error_set(error, ERROR_INVALID_ARGUMENT, "must have from 1 to %d bytes",
                         COMMAND_PATTERN_MAX_LENGTH);
    if (strpbrk(pattern, ";&|<>$`\n") != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "only a single simple command can be freed, with no `;`, pipe, "
                         "redirection or substitution");
    if (strpbrk(pattern, "'\"") != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "a pattern has no quotes; write ? for a space or a quote within a word");

    for (size_t i = 0; i < words.count; i++) {
        if (glob_check(words.items[i], error) < 0)
            return -1;
        if (offers_option(words.items[i]))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "a choice stands for no leading -; put that first, as in -{l,a}");
    }
    return 0;
}

int
command_patterns_check(const char *const *patterns, size_t count, struct error *error)
{
    if (count > COMMAND_PATTERN_MAX_COUNT)
        return error_set(error, ERROR_INVALID_ARGUMENT, "over the limit of %d patterns",
                         COMMAND_PATTERN_MAX_COUNT);

    for (size_t i = 0; i < count; i++) {
        if (check(patterns[i], error) < 0)
            return error_wrap(error, "pattern \"%.*s\"", COMMAND_PATTERN_MAX_LENGTH, patterns[i]);
    }
    return 0;
}

static bool
climbs(const char *word)
{
    return text_equal(word, "..") || text_after(word, "../") != NULL ||
           strstr(word, "/../") != NULL || text_ends_with(word, "/..");
}

static bool
matches_word(const char *glob, const char *word)
{
    if ((*word == '-' && *glob != '-') || (climbs(word) && !text_equal(glob, word)))
        return false;
    return glob_match(glob, word, '/');
}

/* What a shell may yet expand could become any words, so only the open end may take it. */
static bool
matches(struct strings globs, const struct simple_command *command)
{
    bool is_open = globs.count > 0 && text_equal(globs.items[globs.count - 1], "*");
    size_t fixed = globs.count - is_open;

    if (command->n_literal < MAX(fixed, 1) || (!is_open && command->words.count != fixed))
        return false;

    for (size_t i = 0; i < fixed; i++) {
        if (!matches_word(globs.items[i], command->words.items[i]))
            return false;
    }
    return true;
}

const char *
command_patterns_match(const char *const *patterns, size_t count, const char *const *arguments,
                       size_t n_arguments)
{
    cleanup_arena struct arena arena = { 0 };
    struct simple_command command;

    if (count == 0 || !simple_command_find(arguments, n_arguments, &arena, &command))
        return NULL;

    for (size_t i = 0; i < count; i++) {
        if (matches(words_of(patterns[i], &arena), &command))
            return patterns[i];
    }
    return NULL;
}
