#include "base/options.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"

#define HELP_COLUMN 32

struct parser {
    struct options *options;
    struct arena *arena;
    const struct flag *const *tables;
    char *const *next;
    char *const *end;
};

static const struct flag *
find_flag(const struct parser *parser, const char *name, char letter, struct error *error)
{
    struct strings known = { 0 };

    for (const struct flag *const *table = parser->tables; *table != NULL; table++) {
        for (const struct flag *flag = *table; flag->name != NULL; flag++) {
            if (name != NULL ? text_equal(flag->name, name) : flag->letter == letter)
                return flag;
            strings_add(&known, parser->arena, flag->name);
        }
    }

    const char *nearest = name == NULL ? NULL : text_nearest(name, known.items, known.count);
    if (nearest != NULL)
        error_set(error, ERROR_INVALID_ARGUMENT, "unknown flag --%s; did you mean --%s?", name,
                  nearest);
    else if (name != NULL)
        error_set(error, ERROR_INVALID_ARGUMENT, "unknown flag --%s", name);
    else
        error_set(error, ERROR_INVALID_ARGUMENT, "unknown flag -%c", letter);
    return NULL;
}

static void
record(struct parser *parser, const struct flag *flag, const char *value)
{
    strings_add(&parser->options->names, parser->arena, flag->name);
    strings_add(&parser->options->values, parser->arena, value);
}

/* `attached` is the value that shared the flag's word, if one did. */
static int
take_value(struct parser *parser, const struct flag *flag, const char *attached,
           struct error *error)
{
    const char *following = parser->next < parser->end ? *parser->next : NULL;

    if (flag->value == NULL && attached != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "--%s takes no value", flag->name);

    if (attached != NULL)
        record(parser, flag, attached);
    else if (flag->value == NULL ||
             (flag->value[0] == '[' && (following == NULL || !isdigit((unsigned char)*following))))
        record(parser, flag, "");
    else if (following != NULL && !text_equal(following, "--"))
        record(parser, flag, *parser->next++);
    else
        return error_set(error, ERROR_INVALID_ARGUMENT, "--%s needs a value: %s", flag->name,
                         flag->value);
    return 0;
}

static int
parse_long(struct parser *parser, const char *word, struct error *error)
{
    const char *equals = strchrnul(word, '=');
    const char *name = arena_copy(parser->arena, word, (size_t)(equals - word));
    const struct flag *flag = find_flag(parser, name, 0, error);

    return flag == NULL ? -1 : take_value(parser, flag, *equals ? equals + 1 : NULL, error);
}

static int
parse_letters(struct parser *parser, const char *letters, struct error *error)
{
    while (*letters != '\0') {
        const struct flag *flag = find_flag(parser, NULL, *letters++, error);

        if (flag == NULL)
            return -1;
        if (flag->value != NULL)
            return take_value(parser, flag, *letters ? letters + (*letters == '=') : NULL, error);
        record(parser, flag, "");
    }
    return 0;
}

static void
read_variables(struct parser *parser)
{
    for (const struct flag *const *table = parser->tables; *table != NULL; table++) {
        for (const struct flag *flag = *table; flag->name != NULL; flag++) {
            const char *value = flag->variable == NULL ? NULL : getenv(flag->variable);

            if (text_empty(value) || options_has(parser->options, flag->name))
                continue;
            if (flag->value != NULL)
                record(parser, flag, value);
            else if (!text_equal(value, "0") && !text_equal(value, "false"))
                record(parser, flag, "");
        }
    }
}

int
options_parse(struct options *options, struct arena *arena, const struct flag *const *tables,
              int argc, char *const *argv, struct error *error)
{
    struct options parsed = { 0 };
    struct parser parser = { &parsed, arena, tables, argv, argv + argc };

    while (parser.next < parser.end) {
        const char *word = *parser.next++;

        if (text_equal(word, "--"))
            break;
        if (word[0] != '-' || word[1] == '\0')
            strings_add(&parsed.operands, arena, word);
        else if (word[1] == '-' ? parse_long(&parser, word + 2, error) < 0
                                : parse_letters(&parser, word + 1, error) < 0)
            return -1;
    }
    while (parser.next < parser.end)
        strings_add(&parsed.trailing, arena, *parser.next++);

    read_variables(&parser);
    *options = parsed;
    return 0;
}

const char *
options_get(const struct options *options, const char *name)
{
    for (size_t i = options->names.count; i-- > 0;) {
        if (text_equal(options->names.items[i], name))
            return options->values.items[i];
    }
    return NULL;
}

bool
options_has(const struct options *options, const char *name)
{
    return options_get(options, name) != NULL;
}

struct strings
options_all(const struct options *options, struct arena *arena, const char *name)
{
    struct strings all = { 0 };

    for (size_t i = 0; i < options->names.count; i++) {
        if (text_equal(options->names.items[i], name))
            strings_add(&all, arena, options->values.items[i]);
    }
    return all;
}

void
options_print_help(const struct flag *table, FILE *out)
{
    for (const struct flag *flag = table; flag->name != NULL; flag++) {
        cleanup_buffer struct buffer usage = { 0 };

        if (flag->help == NULL)
            continue;
        if (flag->letter != 0)
            buffer_printf(&usage, "  -%c, --%s", flag->letter, flag->name);
        else
            buffer_printf(&usage, "      --%s", flag->name);
        if (flag->value != NULL)
            buffer_printf(&usage, " %s", flag->value);
        if (usage.size + 2 > HELP_COLUMN)
            buffer_printf(&usage, "\n%*s", HELP_COLUMN, "");

        (void)fprintf(out, "%-*s%s\n", HELP_COLUMN, buffer_text(&usage), flag->help);
        if (flag->variable != NULL)
            (void)fprintf(out, "%*s[env: %s]\n", HELP_COLUMN, "", flag->variable);
    }
}
