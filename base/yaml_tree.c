/* Builds the tree from libyaml's events. Reading it is in yaml_values.c. */
#include "base/yaml_tree.h"

#include <yaml.h>

#include "base/table.h"
#include "base/text.h"

#define CORE_TAG "tag:yaml.org,2002:"
#define MAX_TAG_DIRECTIVES 64

struct builder {
    struct arena *arena;
    const char *file;
    const char *input;
    size_t input_size;
    struct error *error;

    yaml_parser_t parser;
    yaml_event_t event;
    struct table anchors; /* of finished nodes only, so that no node can contain itself */
    size_t nodes;
    size_t text_size;
};

static struct yaml_node *build_node(struct builder *, size_t depth);
static void *refuse(struct builder *, size_t line, const char *format, ...) PRINTF(3, 4);

/* Sets the error and returns NULL. */
static void *
refuse(struct builder *builder, size_t line, const char *format, ...)
{
    struct yaml_node place = { .file = builder->file, .line = line };
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *message = xvasprintf(format, arguments);
    va_end(arguments);
    yaml_error(&place, builder->error, "%s", message);
    return NULL;
}

static size_t
current_line(const struct builder *builder)
{
    return builder->event.start_mark.line + 1;
}

static size_t
line_at(const struct builder *builder, size_t offset)
{
    size_t line = 1;

    for (size_t i = 0; i < MIN(offset, builder->input_size); i++)
        line += builder->input[i] == '\n';
    return line;
}

/* Text pasted from a web page has these, and they look like spaces. SIZE_MAX if there is none. */
static size_t
line_of_no_break_space(const struct builder *builder)
{
    const char *found = memmem(builder->input, builder->input_size, "\xc2\xa0", 2);

    return found == NULL ? SIZE_MAX : line_at(builder, (size_t)(found - builder->input));
}

static void
refuse_syntax(struct builder *builder)
{
    const yaml_parser_t *parser = &builder->parser;
    size_t line = parser->problem_mark.line + 1;
    const char *problem = must_allocate((void *)parser->problem);

    if (parser->error == YAML_READER_ERROR) {
        refuse(builder, line_at(builder, parser->problem_offset),
               "%s; save the file as plain UTF-8 text", problem);
    } else if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t') {
        refuse(builder, line, "%s; use spaces, not tabs", problem);
    } else if (line_of_no_break_space(builder) <= line) {
        refuse(builder, line, "%s; line %zu has a no-break space, which YAML takes for a letter",
               problem, line_of_no_break_space(builder));
    } else if (parser->context != NULL) {
        refuse(builder, line, "%s (%s from line %zu)", problem, parser->context,
               parser->context_mark.line + 1);
    } else {
        refuse(builder, line, "%s", problem);
    }
}

static bool
advance(struct builder *builder)
{
    yaml_event_delete(&builder->event);
    if (yaml_parser_parse(&builder->parser, &builder->event))
        return true;
    refuse_syntax(builder);
    return false;
}

/* Every node is made here, the copies for aliases too, so the limits hold for the whole tree. */
static struct yaml_node *
new_node(struct builder *builder, const struct yaml_node *model, size_t depth)
{
    size_t line = current_line(builder);

    builder->text_size += model->text == NULL ? 0 : strlen(model->text);
    builder->text_size += model->key == NULL ? 0 : strlen(model->key);

    if (depth >= YAML_MAX_DEPTH)
        return refuse(builder, line, "nested deeper than the limit of %d", YAML_MAX_DEPTH);
    if (++builder->nodes > YAML_MAX_NODES)
        return refuse(builder, line, "over the limit of %d values, counting aliases in full",
                      YAML_MAX_NODES);
    if (builder->text_size > YAML_MAX_SIZE)
        return refuse(builder, line, "over the limit of %zu bytes, counting aliases in full",
                      YAML_MAX_SIZE);

    struct yaml_node *node = arena_new(builder->arena, struct yaml_node);
    *node = *model;
    node->file = builder->file;
    node->first = node->next = node->parent = NULL;
    node->count = 0;
    return node;
}

static void
append(struct yaml_node *parent, struct yaml_node **last, struct yaml_node *child)
{
    *(*last == NULL ? &parent->first : &(*last)->next) = child;
    *last = child;
    child->parent = parent;
    parent->count++;
}

static struct yaml_node *
copy_node(struct builder *builder, const struct yaml_node *original, size_t depth)
{
    struct yaml_node *node = new_node(builder, original, depth), *last = NULL;

    for (const struct yaml_node *child = original->first; node && child; child = child->next) {
        struct yaml_node *copy = copy_node(builder, child, depth + 1);

        if (copy == NULL)
            return NULL;
        append(node, &last, copy);
    }
    return node;
}

static struct yaml_node *
build_alias(struct builder *builder, size_t depth)
{
    const char *name = (const char *)builder->event.data.alias.anchor;
    const struct yaml_node *original = table_get(&builder->anchors, name);

    if (original == NULL)
        return refuse(builder, current_line(builder),
                      "no anchor &%s ends before *%s; if this is text, put it in quotes", name,
                      name);

    struct yaml_node detached = *original;
    detached.key = NULL;
    return copy_node(builder, &detached, depth);
}

static bool
is_one_of(const char *word, const char *const *words)
{
    while (*words != NULL && !text_equal(word, *words))
        words++;
    return *words != NULL;
}

static bool
check_tag(struct builder *builder, const char *tag, const char *const *allowed)
{
    if (tag == NULL || text_equal(tag, "!"))
        return true;

    const char *core = text_after(tag, CORE_TAG);
    if (core != NULL && is_one_of(core, allowed))
        return true;

    refuse(builder, current_line(builder),
           "the tag %s%s is not supported here; if this is text, put it in quotes",
           core != NULL ? "!!" : "", core != NULL ? core : tag);
    return false;
}

static struct yaml_node *
build_scalar(struct builder *builder, size_t depth)
{
    static const char *const tags[] = { "str", "int", "float", "bool", "null", "merge", NULL };
    static const char *const nulls[] = { "", "~", "null", "Null", "NULL", NULL };
    const char *text = (const char *)builder->event.data.scalar.value;
    const char *tag = (const char *)builder->event.data.scalar.tag;
    struct yaml_node model = { .line = current_line(builder) };

    if (!check_tag(builder, tag, tags))
        return NULL;
    if (strlen(text) != builder->event.data.scalar.length)
        return refuse(builder, model.line, "text cannot contain a NUL character");

    model.text = arena_strdup(builder->arena, text);
    model.quoted = tag == NULL ? builder->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE
                               : text_equal(tag, "!") || text_equal(tag, YAML_STR_TAG);
    model.kind = !model.quoted && is_one_of(text, nulls) ? YAML_NULL : YAML_SCALAR;
    return new_node(builder, &model, depth);
}

static struct yaml_node *
build_list(struct builder *builder, size_t depth)
{
    static const char *const tags[] = { "seq", NULL };
    struct yaml_node model = { .kind = YAML_LIST, .line = current_line(builder) };

    if (!check_tag(builder, (const char *)builder->event.data.sequence_start.tag, tags))
        return NULL;

    struct yaml_node *list = new_node(builder, &model, depth), *last = NULL;
    while (list != NULL && advance(builder)) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT)
            return list;

        struct yaml_node *item = build_node(builder, depth + 1);
        if (item == NULL)
            break;
        append(list, &last, item);
    }
    return NULL;
}

/* A map that is being built. */
struct entries {
    struct yaml_node *map;
    struct yaml_node *last;
    struct yaml_node *merge; /* the value of << */
    struct table by_key;
    size_t depth; /* of the values */
};

static void
entries_free(struct entries *entries)
{
    table_free(&entries->by_key, NULL);
}

static bool
add_entry(struct builder *builder, struct entries *entries)
{
    struct yaml_node *key = build_node(builder, entries->depth);

    if (key == NULL)
        return false;
    if (key->text == NULL)
        return refuse(builder, key->line, "a key must be text, not a list or a map");

    struct yaml_node *value = advance(builder) ? build_node(builder, entries->depth) : NULL;
    if (value == NULL)
        return false;
    value->key = key->text;
    value->key_line = key->line;

    bool merges = !key->quoted && text_equal(key->text, "<<");
    struct yaml_node *twin =
        merges ? entries->merge : table_put(&entries->by_key, key->text, value);
    if (twin != NULL)
        return refuse(builder, key->line, "the key \"%s\" is already on line %zu", key->text,
                      twin->key_line);

    if (merges)
        entries->merge = value;
    else
        append(entries->map, &entries->last, value);
    return true;
}

static bool
merge_map(struct builder *builder, struct entries *entries, const struct yaml_node *source)
{
    if (source->kind != YAML_MAP)
        return refuse(builder, entries->merge->key_line, "<< takes a map or a list of maps");

    for (const struct yaml_node *value = source->first; value != NULL; value = value->next) {
        if (table_get(&entries->by_key, value->key) != NULL)
            continue;

        struct yaml_node *copy = copy_node(builder, value, entries->depth);
        if (copy == NULL)
            return false;
        table_put(&entries->by_key, copy->key, copy);
        append(entries->map, &entries->last, copy);
    }
    return true;
}

/* This comes last, because a map's own keys win wherever they stand; then earlier sources do. */
static bool
merge_all(struct builder *builder, struct entries *entries)
{
    if (entries->merge == NULL)
        return true;
    if (entries->merge->kind != YAML_LIST)
        return merge_map(builder, entries, entries->merge);

    for (const struct yaml_node *source = entries->merge->first; source; source = source->next) {
        if (!merge_map(builder, entries, source))
            return false;
    }
    return true;
}

static struct yaml_node *
build_map(struct builder *builder, size_t depth)
{
    static const char *const tags[] = { "map", NULL };
    struct yaml_node model = { .kind = YAML_MAP, .line = current_line(builder) };
    CLEANUP(entries_free) struct entries entries = { .depth = depth + 1 };

    if (!check_tag(builder, (const char *)builder->event.data.mapping_start.tag, tags))
        return NULL;

    entries.map = new_node(builder, &model, depth);
    while (entries.map != NULL && advance(builder)) {
        if (builder->event.type == YAML_MAPPING_END_EVENT)
            return merge_all(builder, &entries) ? entries.map : NULL;
        if (!add_entry(builder, &entries))
            break;
    }
    return NULL;
}

static struct yaml_node *
build_anchored(struct builder *builder, struct yaml_node *(*build)(struct builder *, size_t),
               const yaml_char_t *anchor, size_t depth)
{
    /* The event that holds the anchor is gone once the node's children have been read. */
    cleanup_free char *name = anchor == NULL ? NULL : xstrdup((const char *)anchor);
    struct yaml_node *node = build(builder, depth);

    if (node != NULL && name != NULL)
        table_put(&builder->anchors, name, node);
    return node;
}

/* Starts at the node's first event and stops at its last. */
static struct yaml_node *
build_node(struct builder *builder, size_t depth)
{
    const yaml_event_t *event = &builder->event;

    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return build_alias(builder, depth);
    case YAML_SCALAR_EVENT:
        return build_anchored(builder, build_scalar, event->data.scalar.anchor, depth);
    case YAML_SEQUENCE_START_EVENT:
        return build_anchored(builder, build_list, event->data.sequence_start.anchor, depth);
    case YAML_MAPPING_START_EVENT:
        return build_anchored(builder, build_map, event->data.mapping_start.anchor, depth);
    default:
        return refuse(builder, current_line(builder), "a value is missing");
    }
}

/* A stray "---" makes an empty document, which loses nothing and so does not count. */
static struct yaml_node *
build_stream(struct builder *builder)
{
    struct yaml_node nothing = { .kind = YAML_NULL, .line = 1, .text = "" }, *root = NULL;

    while (advance(builder)) {
        if (builder->event.type == YAML_STREAM_END_EVENT)
            return root != NULL ? root : new_node(builder, &nothing, 0);
        if (builder->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        size_t line = current_line(builder);
        struct yaml_node *document = advance(builder) ? build_node(builder, 0) : NULL;
        if (document == NULL)
            break;
        if (document->kind == YAML_NULL)
            continue;
        if (root != NULL)
            return refuse(builder, line, "a second document starts here; the file may hold one");
        root = document;
    }
    return NULL;
}

static size_t
count_occurrences(const char *text, size_t size, const char *part, size_t part_size)
{
    const char *end = text + size;
    size_t count = 0;

    for (; (text = memmem(text, (size_t)(end - text), part, part_size)) != NULL; text++)
        count++;
    return count;
}

/* libyaml compares every %TAG with every other before it yields an event, in UTF-8 or UTF-16. */
static bool
has_too_many_directives(const char *text, size_t size)
{
    return count_occurrences(text, size, "%TAG", 4) > MAX_TAG_DIRECTIVES ||
           count_occurrences(text, size, "%\0T\0A\0G", 7) > MAX_TAG_DIRECTIVES;
}

const struct yaml_node *
yaml_tree_parse(struct arena *arena, const char *file, const void *text, size_t size,
                struct error *error)
{
    struct builder builder = {
        .arena = arena,
        .file = arena_strdup(arena, file),
        .input = size == 0 ? "" : text,
        .input_size = size,
        .error = error,
    };

    if (size > YAML_MAX_SIZE)
        return refuse(&builder, 1, "the file is over the limit of %zu bytes", YAML_MAX_SIZE);
    if (has_too_many_directives(builder.input, size))
        return refuse(&builder, 1, "over the limit of %d %%TAG directives", MAX_TAG_DIRECTIVES);

    must_allocate(yaml_parser_initialize(&builder.parser) ? &builder.parser : NULL);
    yaml_parser_set_input_string(&builder.parser, (const unsigned char *)builder.input, size);

    const struct yaml_node *root = build_stream(&builder);

    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    table_free(&builder.anchors, NULL);
    return root;
}
