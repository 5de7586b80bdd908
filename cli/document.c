#include "cli/document.h"

#include <yaml.h>

#include "base/text.h"
#include "base/yaml_tree.h"
#include "cli/output.h"
#include "cli/terminal.h"

int
document_parse_format(const char *name, enum format *format, struct error *error)
{
    static const char *const names[] = {
        [FORMAT_TABLE] = "table", [FORMAT_JSON] = "json", [FORMAT_YAML] = "yaml"
    };

    for (size_t i = 0; i < COUNT(names); i++) {
        if (text_equal(name, names[i])) {
            *format = (enum format)i;
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID_ARGUMENT,
                     "--output \"%s\" is not one of: table, json, yaml", name);
}

static json_t *
text_value(const char *text)
{
    cleanup_arena struct arena arena = { 0 };

    if (text == NULL)
        return json_null();
    return json_string(text_is_utf8(text, strlen(text)) ? text : text_escaped(&arena, text));
}

void
document_put_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, text_value(text));
}

void
document_put_texts(json_t *object, const char *key, const char *const *texts, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, text_value(texts[i]));
    json_object_set_new(object, key, list);
}

void
document_put_number(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

json_t *
document_map(struct map_entry *const *entries, size_t count)
{
    json_t *object = json_object();

    for (size_t i = 0; i < count; i++)
        document_put_text(object, entries[i]->key, entries[i]->value);
    return object;
}

json_t *
document_of_metadata(struct arena *arena, const ObjectMeta *metadata)
{
    json_t *document = json_object();

    document_put_text(document, "id", metadata->id);
    document_put_text(document, "name", metadata->name);
    document_put_text(document, "workspace", metadata->workspace);
    json_object_set_new(document, "labels", DOCUMENT_MAP(metadata, labels));
    json_object_set_new(document, "annotations", DOCUMENT_MAP(metadata, annotations));
    document_put_number(document, "resource_version", (int64_t)metadata->resource_version);
    document_put_text(document, "created_at", output_time(arena, metadata->created_time));
    return document;
}

static int
add_scalar(yaml_document_t *document, const char *text, bool quoted)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                           : YAML_ANY_SCALAR_STYLE);
}

/* Returns the node's number, or 0. The depth is that of a value which we built ourselves. */
static int
add_node(yaml_document_t *document, json_t *value)
{
    const char *key;
    json_t *child;
    size_t index;
    int node;

    switch (json_typeof(value)) {
    case JSON_OBJECT:
        node = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
        json_object_foreach(value, key, child) {
            int name = add_scalar(document, key, yaml_needs_quotes(key));
            int item = add_node(document, child);

            if (!node || !name || !item ||
                !yaml_document_append_mapping_pair(document, node, name, item))
                return 0;
        }
        return node;
    case JSON_ARRAY:
        node = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
        json_array_foreach(value, index, child) {
            int item = add_node(document, child);

            if (!node || !item || !yaml_document_append_sequence_item(document, node, item))
                return 0;
        }
        return node;
    case JSON_STRING:
        return add_scalar(document, json_string_value(value),
                          yaml_needs_quotes(json_string_value(value)));
    default: {
        cleanup_free char *text = must_allocate(json_dumps(value, JSON_ENCODE_ANY));
        return add_scalar(document, text, false);
    }
    }
}

static bool
print_yaml(json_t *value, bool ascii, FILE *out)
{
    yaml_document_t document;
    yaml_emitter_t emitter;

    if (!yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1))
        return false;
    if (!add_node(&document, value) || !yaml_emitter_initialize(&emitter)) {
        yaml_document_delete(&document);
        return false;
    }

    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, !ascii);
    yaml_emitter_set_width(&emitter, -1);
    bool printed = yaml_emitter_dump(&emitter, &document) && yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return printed;
}

static bool
print_json(json_t *value, bool ascii, FILE *out)
{
    return json_dumpf(value, out, JSON_INDENT(2) | (ascii ? JSON_ENSURE_ASCII : 0)) == 0 &&
           fputc('\n', out) != EOF;
}

int
document_print(json_t *value, enum format format, FILE *out, struct error *error)
{
    /* Beyond ASCII lie more control characters, and marks that turn text around. */
    bool ascii = isatty(fileno(out));

    terminal_restore();
    bool printed = (format == FORMAT_YAML ? print_yaml : print_json)(value, ascii, out);
    json_decref(value);

    if (!printed && !ferror(out))
        return error_set(error, ERROR_INTERNAL, "cannot put the result into that format");
    return 0;
}

int
document_print_streamed(json_t *value, enum format format, struct error *error)
{
    if (format == FORMAT_YAML) {
        (void)puts("---");
        return document_print(value, format, stdout, error);
    }

    (void)json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    (void)putchar('\n');
    json_decref(value);
    return 0;
}
