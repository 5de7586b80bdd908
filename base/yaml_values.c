/* Reads a finished tree, and says where it is wrong. */
#include "base/yaml_tree.h"

#include <ctype.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/number.h"
#include "base/text.h"

/* Of a key or a value in an error, so that a long one leaves room for the cause. */
#define SHOWN "%.200s"

const struct yaml_node *
yaml_get(const struct yaml_node *map, const char *key)
{
    const struct yaml_node *value = map != NULL && map->kind == YAML_MAP ? map->first : NULL;

    while (value != NULL && !text_equal(value->key, key))
        value = value->next;
    return value;
}

static void
append_path(struct buffer *path, const struct yaml_node *node)
{
    if (node->parent == NULL)
        return;
    append_path(path, node->parent);

    if (node->parent->kind == YAML_MAP) {
        buffer_printf(path, "%s" SHOWN, path->size > 0 ? "." : "", node->key);
        return;
    }

    size_t index = 0;
    for (const struct yaml_node *item = node->parent->first; item != node; item = item->next)
        index++;
    buffer_printf(path, "[%zu]", index);
}

int
yaml_error(const struct yaml_node *node, struct error *error, const char *format, ...)
{
    cleanup_buffer struct buffer path = { 0 };
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *message = xvasprintf(format, arguments);
    va_end(arguments);

    append_path(&path, node);
    if (path.size > 0)
        error_invalid(error, buffer_text(&path), "%s", message);
    else
        error_set(error, ERROR_INVALID_ARGUMENT, "%s", message);
    return error_wrap(error, "%s:%zu", node->file, node->line);
}

int
yaml_expect(const struct yaml_node *node, enum yaml_kind kind, struct error *error)
{
    static const char *const names[] = {
        [YAML_NULL] = "nothing",
        [YAML_SCALAR] = "a single value",
        [YAML_LIST] = "a list",
        [YAML_MAP] = "a map",
    };

    if (node->kind == kind || (node->kind == YAML_NULL && kind != YAML_SCALAR))
        return 0;
    if (node->kind == YAML_SCALAR)
        return yaml_error(node, error, "expected %s, found \"" SHOWN "\"", names[kind], node->text);
    return yaml_error(node, error, "expected %s, found %s", names[kind], names[node->kind]);
}

int
yaml_text(const struct yaml_node *node, const char **text, struct error *error)
{
    if (yaml_expect(node, YAML_SCALAR, error) < 0)
        return -1;
    *text = node->text;
    return 0;
}

int
yaml_bool(const struct yaml_node *node, bool *value, struct error *error)
{
    if (yaml_expect(node, YAML_SCALAR, error) < 0)
        return -1;

    bool is_true = strcasecmp(node->text, "true") == 0;
    if (!is_true && strcasecmp(node->text, "false") != 0)
        return yaml_error(node, error, "\"" SHOWN "\" is not one of: true, false", node->text);
    *value = is_true;
    return 0;
}

int
yaml_number(const struct yaml_node *node, uint64_t least, uint64_t most, uint64_t *value,
            struct error *error)
{
    if (yaml_expect(node, YAML_SCALAR, error) < 0)
        return -1;
    if (number_parse(node->text, least, most, value, error) < 0)
        return yaml_error(node, error, "%s", error->message);
    return 0;
}

static size_t
find_word(const char *word, const char *const *words, size_t count)
{
    size_t index = 0;

    while (index < count && !text_equal(word, words[index]))
        index++;
    return index;
}

int
yaml_choice(const struct yaml_node *node, const char *const *words, size_t count, size_t *index,
            struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };

    if (yaml_expect(node, YAML_SCALAR, error) < 0)
        return -1;

    size_t found = find_word(node->text, words, count);
    if (found == count)
        return yaml_error(node, error, "\"" SHOWN "\" is not one of: %s", node->text,
                          text_join(&scratch, words, count, ", "));
    *index = found;
    return 0;
}

int
yaml_unknown_key(const struct yaml_node *value, const char *const *known, size_t count,
                 struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    const char *nearest = text_nearest(value->key, known, count);
    struct yaml_node key = *value;

    key.line = value->key_line;
    if (nearest != NULL)
        return yaml_error(&key, error, "unknown key; did you mean \"%s\"?", nearest);
    return yaml_error(&key, error, "unknown key; the keys here are: %s",
                      text_join(&scratch, known, count, ", "));
}

int
yaml_check_keys(const struct yaml_node *map, const char *const *known, size_t count,
                struct error *error)
{
    if (yaml_expect(map, YAML_MAP, error) < 0)
        return -1;

    for (const struct yaml_node *value = map->first; value != NULL; value = value->next) {
        if (find_word(value->key, known, count) == count)
            return yaml_unknown_key(value, known, count, error);
    }
    return 0;
}

bool
yaml_needs_quotes(const char *text)
{
    static const char *const words[] = {
        "null", "true", "false", "yes", "no", "on", "off", "y", "n"
    };

    for (size_t i = 0; i < COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return !isalpha((uint8_t)text[0]) && text[0] != '/';
}
