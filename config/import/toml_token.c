#include "config/import/toml_token.h"

#include <ctype.h>
#include <errno.h>
#include <regex.h>

#include "base/buffer.h"
#include "base/text.h"

#define DIGITS "[0-9](_?[0-9])*"
#define DECIMAL "[+-]?(0|[1-9](_?[0-9])*)"
#define INTEGER DECIMAL "|0x[0-9a-fA-F](_?[0-9a-fA-F])*|0o[0-7](_?[0-7])*|0b[01](_?[01])*"
#define FLOAT DECIMAL "(\\." DIGITS ")?([eE][+-]?" DIGITS ")?|[+-]?(inf|nan)"
#define DATE "[0-9]{4}-[0-9]{2}-[0-9]{2}"
#define TIME "[0-9]{2}:[0-9]{2}(:[0-9]{2}(\\.[0-9]+)?)?"
#define MOMENT TIME "|" DATE "([Tt ]" TIME "([Zz]|[+-][0-9]{2}:[0-9]{2})?)?"

#define BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define VALUE_ENDS " \t\n,]}#"
#define MAX_BARE_VALUE 128

int
toml_fail(struct toml_reader *reader, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *message = xvasprintf(format, arguments);
    va_end(arguments);

    /* These look right in an editor. */
    bool is_foreign = reader->next != NULL && (uint8_t)*reader->next >= 0x80;

    return error_set(reader->error, ERROR_INVALID_ARGUMENT, "%s:%zu: %s%s", reader->file,
                     reader->line, message,
                     is_foreign ? " (is there a no-break space or a curly quote?)" : "");
}

int
toml_start(struct toml_reader *reader, const void *text, size_t size)
{
    const uint8_t *bytes = text;
    char *copy = arena_alloc(reader->arena, size + 1, 1);
    size_t length = 0;

    reader->line = 1;
    if (!text_is_utf8(text, size))
        return toml_fail(reader, "the file is not in UTF-8, which TOML needs; save it as that");

    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\r' && i + 1 < size && bytes[i + 1] == '\n')
            continue;
        if (bytes[i] == '\n')
            reader->line++;
        else if (bytes[i] == 0x7f || (bytes[i] < ' ' && bytes[i] != '\t'))
            return toml_fail(reader, "the control character 0x%02x is not allowed", bytes[i]);
        copy[length++] = (char)bytes[i];
    }

    reader->line = 1;
    reader->next = text_unmarked(copy);
    return 0;
}

bool
toml_take(struct toml_reader *reader, const char *word)
{
    reader->next += strspn(reader->next, " \t");
    if (text_after(reader->next, word) == NULL)
        return false;

    reader->next += strlen(word);
    reader->line += *word == '\n';
    return true;
}

void
toml_skip_lines(struct toml_reader *reader)
{
    do {
        if (toml_take(reader, "#"))
            reader->next += strcspn(reader->next, "\n");
    } while (toml_take(reader, "\n"));
}

static void
append_character(struct buffer *text, uint32_t code)
{
    static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    buffer_append(text, &(uint8_t){ (uint8_t)(leads[more] | code >> (6 * more)) }, 1);
    while (more-- > 0)
        buffer_append(text, &(uint8_t){ (uint8_t)(0x80 | (code >> (6 * more) & 0x3f)) }, 1);
}

/* After the backslash. */
static int
read_escape(struct toml_reader *reader, struct buffer *text)
{
    static const char letters[] = "btnfre\"\\";
    static const char meanings[] = "\b\t\n\f\r\033\"\\";
    char letter = *reader->next;
    const char *simple = letter == '\0' ? NULL : strchr(letters, letter);
    size_t count = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    char digits[9] = "";

    if (simple != NULL) {
        buffer_append(text, &meanings[simple - letters], 1);
        reader->next++;
        return 0;
    }

    for (size_t i = 0; i < count && isxdigit((uint8_t)reader->next[1 + i]); i++)
        digits[i] = reader->next[1 + i];

    unsigned long code = strtoul(digits, NULL, 16);
    if (strlen(digits) < count || code == 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return toml_fail(reader, "a backslash starts no valid escape; double it, or use '...'");

    append_character(text, (uint32_t)code);
    reader->next += 1 + count;
    return 0;
}

/* After a backslash in a long string. One that ends a line removes the white space that follows. */
static bool
skip_continuation(struct toml_reader *reader)
{
    if (reader->next[strspn(reader->next, " \t")] != '\n')
        return false;
    while (toml_take(reader, "\n"))
        continue;
    return true;
}

/* After the opening quotes: three if it `is_long`, and then it may have several lines. */
static int
read_contents(struct toml_reader *reader, char quote, bool is_long, struct buffer *text)
{
    size_t closing = is_long ? 3 : 1;
    size_t first_line = reader->line;

    if (is_long && *reader->next == '\n')
        toml_take(reader, "\n");

    while (*reader->next != '\0' && (is_long || *reader->next != '\n')) {
        size_t quotes = 0;

        while (quotes < (is_long ? 5 : 1) && reader->next[quotes] == quote)
            quotes++;
        if (quotes >= closing) {
            buffer_append(text, reader->next, quotes - closing);
            reader->next += quotes;
            return 0;
        }

        char character = *reader->next++;
        reader->line += character == '\n';
        if (character != '\\' || quote == '\'')
            buffer_append(text, &character, 1);
        else if (!(is_long && skip_continuation(reader)) && read_escape(reader, text) < 0)
            return -1;
    }

    reader->line = first_line;
    return toml_fail(reader, "a string has no closing quote");
}

static bool
is_at_string(struct toml_reader *reader)
{
    reader->next += strspn(reader->next, " \t");
    return *reader->next == '"' || *reader->next == '\'';
}

static const char *
read_string(struct toml_reader *reader, bool may_be_long)
{
    cleanup_buffer struct buffer text = { 0 };
    char quote = *reader->next;
    bool is_long = may_be_long && reader->next[1] == quote && reader->next[2] == quote;

    reader->next += is_long ? 3 : 1;
    if (read_contents(reader, quote, is_long, &text) < 0)
        return NULL;
    return arena_strdup(reader->arena, buffer_text(&text));
}

const char *
toml_read_key(struct toml_reader *reader)
{
    if (is_at_string(reader))
        return read_string(reader, false);

    size_t length = strspn(reader->next, BARE_KEY);
    if (length == 0) {
        toml_fail(reader, "expected a key");
        return NULL;
    }

    reader->next += length;
    return arena_copy(reader->arena, reader->next - length, length);
}

static bool
has_shape(const char *text, const char *pattern)
{
    regex_t shape;

    if (regcomp(&shape, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;

    bool matches = regexec(&shape, text, 0, NULL, 0) == 0;
    regfree(&shape);
    return matches;
}

static const char *
in_decimal(struct toml_reader *reader, const char *integer)
{
    int base = integer[1] == 'x' ? 16 : integer[1] == 'o' ? 8 : integer[1] == 'b' ? 2 : 10;
    char digits[MAX_BARE_VALUE + 1] = "";
    size_t count = 0;

    for (const char *digit = base == 10 ? integer : integer + 2; *digit != '\0'; digit++) {
        if (*digit != '_')
            digits[count++] = *digit;
    }

    errno = 0;
    long long value = strtoll(digits, NULL, base);
    if (errno != 0) {
        toml_fail(reader, "a number does not fit in 64 bits");
        return NULL;
    }
    return arena_printf(reader->arena, "%lld", value);
}

const char *
toml_read_scalar(struct toml_reader *reader, bool *is_string)
{
    *is_string = is_at_string(reader);
    if (*is_string)
        return read_string(reader, true);

    /* Only between a date and its time can a digit follow a space. */
    const char *start = reader->next;
    size_t length = strcspn(start, VALUE_ENDS);
    if (start[length] == ' ' && isdigit((uint8_t)start[length + 1]))
        length += 1 + strcspn(start + length + 1, VALUE_ENDS);

    const char *text = arena_copy(reader->arena, start, length);
    reader->next += length;
    if (length <= MAX_BARE_VALUE && has_shape(text, "^(" INTEGER ")$"))
        return in_decimal(reader, text);
    if (length <= MAX_BARE_VALUE && has_shape(text, "^(true|false|" FLOAT "|" MOMENT ")$"))
        return text;

    reader->next = start;
    toml_fail(reader, "expected a value: text in straight quotes, a number, true or false");
    return NULL;
}
