#include "policy/simple_command.h"

#include "base/buffer.h"
#include "base/text.h"

#define BLANKS " \t"
#define OPERATORS ";&|<>()$`"
#define EXPANDERS "*?[{"
#define MAX_SHELLS 4
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

static bool
is_among(const char *word, const char *const *words)
{
    while (*words != NULL && !text_equal(word, *words))
        words++;
    return *words != NULL;
}

/* In some encodings a backslash after a high byte is the rest of that character. */
static bool
may_escape(const char *backslash, const char *line)
{
    return backslash[1] != '\0' && backslash[1] != '\n' &&
           (backslash == line || (unsigned char)backslash[-1] < 0x80);
}

/* A tilde is a home only where a path may start, so not in HEAD~3. */
static bool
may_expand(const char *at, const char *word)
{
    return *at == '~' ? at == word || strchr("=:", at[-1]) != NULL : strchr(EXPANDERS, *at) != NULL;
}

/* Copies one word to *out and moves both pointers past it. */
static bool
read_word(const char *line, const char **rest, char **out, bool *expands)
{
    const char *at = *rest;
    char quote = '\0';

    for (; *at != '\0' && (quote != '\0' || strchr(BLANKS "\n", *at) == NULL); at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (quote == '\'') {
            *(*out)++ = *at;
        } else if (*at == '\\') {
            if (!may_escape(at, line))
                return false;
            if (quote == '\0' || strchr("\"\\$`", at[1]) != NULL)
                at++;
            *(*out)++ = *at;
        } else if (strchr(quote == '"' ? "$`" : OPERATORS, *at) != NULL) {
            return false;
        } else if (quote == '\0' && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else {
            *expands = *expands || (quote == '\0' && may_expand(at, *rest));
            *(*out)++ = *at;
        }
    }

    *(*out)++ = '\0';
    *rest = at;
    return quote == '\0';
}

static bool
names_a_program(const char *word)
{
    static const char *const reserved[] = {
        "!",    "[[",     "]]",   "{",    "}",     "case",  "coproc",   "do",
        "done", "elif",   "else", "esac", "fi",    "for",   "function", "if",
        "in",   "select", "then", "time", "until", "while", NULL,
    };

    return *word != '\0' && strchr(word, '=') == NULL && !is_among(word, reserved);
}

bool
simple_command_parse(const char *line, struct arena *arena, struct simple_command *command)
{
    const char *rest = line + strspn(line, BLANKS "\n");
    char *out = arena_alloc(arena, strlen(line) + 1, 1);
    bool expands = false;

    *command = (struct simple_command){ 0 };
    while (*rest != '\0' && *rest != '\n') {
        strings_add(&command->words, arena, out);
        if (*rest == '#' || !read_word(line, &rest, &out, &expands))
            return false;

        command->n_literal += !expands;
        rest += strspn(rest, BLANKS);
    }

    return rest[strspn(rest, BLANKS "\n")] == '\0' && command->words.count > 0 &&
           names_a_program(command->words.items[0]);
}

static bool
is_shell(const char *name)
{
    static const char *const shells[] = { "sh", "bash", "dash", NULL };

    return is_among(name, shells);
}

/* A program of the same name in another folder may be anything. */
static bool
is_system_shell(const char *program)
{
    const char *name = text_after(program, "/bin/");

    if (name == NULL)
        name = text_after(program, "/usr/bin/");
    return is_shell(name == NULL ? program : name);
}

static bool
is_shell_with_line(const struct simple_command *command)
{
    const char *const *words = command->words.items;

    return command->words.count == 3 && command->n_literal == 3 && is_system_shell(words[0]) &&
           text_equal(words[1], "-c");
}

/*
 * These builtins take a variable's name, and run a substitution that is in its subscript. Braces
 * or an uploaded file's name can supply one that the line does not show.
 */
static bool
may_evaluate_subscript(const struct simple_command *command)
{
    static const char *const builtins[] = {
        "[",        "declare", "export",  "let",   "local", "printf", "read",
        "readonly", "test",    "typeset", "unset", "wait",  NULL,
    };

    if (!is_among(command->words.items[0], builtins))
        return false;

    for (size_t i = 1; i < command->words.count; i++) {
        if (i >= command->n_literal || strchr(command->words.items[i], '[') != NULL)
            return true;
    }
    return false;
}

/*
 * Such as `bash -lc LINE`, which reads files that the sandbox can write. Quotes do not make a
 * substitution safe either: builtins run one that is in an array's subscript.
 */
static bool
may_hide_code(const struct strings *words)
{
    bool in_shell = is_shell(basename(words->items[0]));

    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];

        if (strstr(word, "$(") != NULL || strstr(word, "${") != NULL || strchr(word, '`') != NULL)
            return true;
        if (in_shell && (*word == '-' || *word == '+') && strchr(word, 'c') != NULL)
            return true;
    }
    return false;
}

bool
simple_command_find(const char *const *arguments, size_t count, struct arena *arena,
                    struct simple_command *command)
{
    *command = (struct simple_command){ .n_literal = count };
    for (size_t i = 0; i < count; i++)
        strings_add(&command->words, arena, arguments[i]);

    for (int depth = 0; is_shell_with_line(command); depth++) {
        if (depth == MAX_SHELLS || !simple_command_parse(command->words.items[2], arena, command) ||
            may_evaluate_subscript(command))
            return false;
    }
    return !may_hide_code(&command->words);
}

bool
simple_command_is_script_reader(const char *const *arguments, size_t count)
{
    return count == 2 && is_system_shell(arguments[0]) && text_equal(arguments[1], "-s");
}

static const char *
quote(const char *word, struct arena *arena)
{
    cleanup_buffer struct buffer inside = { 0 };

    if (*word != '\0' && word[strspn(word, PLAIN)] == '\0')
        return word;
    if (strchr(word, '\'') == NULL && text_equal(word, text_escaped(arena, word)))
        return arena_printf(arena, "'%s'", word);

    for (; *word != '\0'; word++) {
        if (strchr("\\'\n", *word) != NULL)
            buffer_append_text(&inside, "\\");
        buffer_append(&inside, *word == '\n' ? "n" : word, 1);
    }
    return arena_printf(arena, "$'%s'", text_escaped(arena, buffer_text(&inside)));
}

const char *
simple_command_quote(const char *const *words, size_t count, struct arena *arena)
{
    struct strings quoted = { 0 };

    for (size_t i = 0; i < count; i++)
        strings_add(&quoted, arena, quote(words[i], arena));
    return text_join(arena, quoted.items, quoted.count, " ");
}
