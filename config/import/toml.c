#include "config/import/toml.h"

#include "config/import/toml_token.h"

/* How a node came to be, which decides what may still add to it. */
enum origin {
    IMPLIED, /* as `a` by [a.b]; a header of its own may follow */
    HEADED,  /* by [a], or as an item by [[a]] */
    DOTTED,  /* as `a` by a.b = 1 */
    LISTED,  /* as the list by [[a]] */
    VALUE,   /* after an equals sign, and so complete */
};

struct entry {
    struct yaml_node node; /* first, so that each node is also its entry */
    enum origin origin;
    size_t depth;
    struct entry *last;
};

struct parser {
    struct toml_reader reader;
    struct entry *root;
    size_t n_nodes;
};

static int read_value(struct parser *, struct entry *);

static struct entry *
find(const struct entry *table, const char *key)
{
    return (struct entry *)yaml_get(&table->node, key);
}

/* The new node is a table until something makes it otherwise. */
static struct entry *
add(struct parser *parser, struct entry *parent, const char *key, enum origin origin)
{
    struct toml_reader *reader = &parser->reader;

    if (++parser->n_nodes > TOML_MAX_NODES || parent->depth >= TOML_MAX_DEPTH) {
        toml_fail(reader, "over the limit of %d values, or of %d levels", TOML_MAX_NODES,
                  TOML_MAX_DEPTH);
        return NULL;
    }

    struct entry *entry = arena_new(reader->arena, struct entry);
    entry->origin = origin;
    entry->depth = parent->depth + 1;
    entry->node.kind = origin == LISTED ? YAML_LIST : YAML_MAP;
    entry->node.file = reader->file;
    entry->node.line = entry->node.key_line = reader->line;
    entry->node.parent = &parent->node;
    entry->node.key = key;

    *(parent->last == NULL ? &parent->node.first : &parent->last->node.next) = &entry->node;
    parent->last = entry;
    parent->node.count++;
    return entry;
}

static struct entry *
refuse_again(struct parser *parser, const struct entry *entry)
{
    toml_fail(&parser->reader, "\"%.200s\" is already defined, on line %zu", entry->node.key,
              entry->node.line);
    return NULL;
}

/* One step along the key of a header, with IMPLIED, or of a value, with DOTTED. */
static struct entry *
enter(struct parser *parser, struct entry *table, const char *key, enum origin origin)
{
    struct entry *entry = find(table, key);

    if (entry == NULL)
        return add(parser, table, key, origin);
    if (origin == DOTTED && entry->origin == IMPLIED)
        entry->origin = DOTTED;
    if (origin == DOTTED ? entry->origin != DOTTED : entry->origin == VALUE)
        return refuse_again(parser, entry);
    return entry->origin == LISTED ? entry->last : entry;
}

/* Returns the last part of a dotted key, having moved `table` along the others. */
static const char *
follow_key(struct parser *parser, struct entry **table, enum origin origin)
{
    const char *key;

    while ((key = toml_read_key(&parser->reader)) != NULL && toml_take(&parser->reader, ".")) {
        if ((*table = enter(parser, *table, key, origin)) == NULL)
            return NULL;
    }
    return key;
}

static int
read_pair(struct parser *parser, struct entry *table)
{
    const char *key = follow_key(parser, &table, DOTTED);

    if (key == NULL)
        return -1;
    if (!toml_take(&parser->reader, "="))
        return toml_fail(&parser->reader, "expected = after the key");

    struct entry *entry = find(table, key);
    entry = entry != NULL ? refuse_again(parser, entry) : add(parser, table, key, VALUE);
    return entry == NULL ? -1 : read_value(parser, entry);
}

static int
read_item(struct parser *parser, struct entry *list)
{
    struct entry *item = add(parser, list, NULL, VALUE);

    return item == NULL ? -1 : read_value(parser, item);
}

/* What is between brackets or braces. */
static int
read_members(struct parser *parser, struct entry *entry, const char *end,
             int (*read_member)(struct parser *, struct entry *))
{
    struct toml_reader *reader = &parser->reader;

    do {
        toml_skip_lines(reader);
        if (toml_take(reader, end))
            return 0;
        if (read_member(parser, entry) < 0)
            return -1;
        toml_skip_lines(reader);
    } while (toml_take(reader, ","));

    if (!toml_take(reader, end))
        return toml_fail(reader, "expected a comma, or %s to close what line %zu opens", end,
                         entry->node.line);
    return 0;
}

static int
read_value(struct parser *parser, struct entry *entry)
{
    if (toml_take(&parser->reader, "{"))
        return read_members(parser, entry, "}", read_pair);
    if (toml_take(&parser->reader, "[")) {
        entry->node.kind = YAML_LIST;
        return read_members(parser, entry, "]", read_item);
    }

    entry->node.kind = YAML_SCALAR;
    entry->node.text = toml_read_scalar(&parser->reader, &entry->node.quoted);
    return entry->node.text == NULL ? -1 : 0;
}

/* After its opening brackets. Returns the table that the next lines fill. */
static struct entry *
read_header(struct parser *parser, bool is_list)
{
    struct entry *parent = parser->root;
    const char *key = follow_key(parser, &parent, IMPLIED);
    const char *end = is_list ? "]]" : "]";

    if (key == NULL)
        return NULL;
    if (!toml_take(&parser->reader, end)) {
        toml_fail(&parser->reader, "expected %s after the table's name", end);
        return NULL;
    }

    enum origin open = is_list ? LISTED : IMPLIED;
    struct entry *entry = find(parent, key);
    if (entry == NULL && (entry = add(parser, parent, key, open)) == NULL)
        return NULL;
    if (entry->origin != open)
        return refuse_again(parser, entry);
    if (is_list)
        return add(parser, entry, NULL, HEADED);

    entry->origin = HEADED;
    entry->node.line = parser->reader.line;
    return entry;
}

static int
read_line(struct parser *parser, struct entry **table)
{
    struct toml_reader *reader = &parser->reader;
    bool is_list = toml_take(reader, "[[");
    bool is_header = is_list || toml_take(reader, "[");

    if (is_header ? (*table = read_header(parser, is_list)) == NULL : read_pair(parser, *table) < 0)
        return -1;

    size_t line = reader->line;
    toml_skip_lines(reader);
    if (reader->line == line && *reader->next != '\0')
        return toml_fail(reader, "expected the end of the line");
    return 0;
}

const struct yaml_node *
toml_parse(struct arena *arena, const char *file, const void *text, size_t size,
           struct error *error)
{
    struct entry *table = arena_new(arena, struct entry);
    struct parser parser = { .reader = { arena, error, file, NULL, 1 }, .root = table };

    table->node = (struct yaml_node){ .kind = YAML_MAP, .file = file, .line = 1 };
    if (size > TOML_MAX_SIZE) {
        toml_fail(&parser.reader, "over the limit of %zu bytes", TOML_MAX_SIZE);
        return NULL;
    }
    if (toml_start(&parser.reader, text, size) < 0)
        return NULL;

    toml_skip_lines(&parser.reader);
    while (*parser.reader.next != '\0') {
        if (read_line(&parser, &table) < 0)
            return NULL;
    }
    return &parser.root->node;
}
