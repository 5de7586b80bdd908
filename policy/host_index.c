/*
 * A trie of patterns spelled backwards, each followed by END_OF_HOST and its port's digits.
 *
 * All from the first star of a label to its last is one edge. A label then matches in one way at
 * most, so a search never reaches a leaf twice; what lay between the stars is checked at the leaf.
 */
#include "policy/host_index.h"

#include "base/text.h"
#include "policy/glob.h"

#define END_OF_HOST '/'

struct host_node {
    char character;
    uint8_t n_children;
    struct host_node *children; /* side by side, since a search waits mostly for memory */
    struct host_node *star;
    struct host_node *double_star;
    struct host_entry *entries;
};

struct host_entry {
    struct host_entry *next;
    const char *wildcard; /* NULL for an exact host */
    const void *item;
};

struct search {
    const char *host;
    uint16_t port;
    host_visitor *visit;
    void *context;
};

static struct host_node *
child_of(const struct host_node *node, char character)
{
    for (size_t i = 0; node != NULL && i < node->n_children; i++) {
        if (node->children[i].character == character)
            return &node->children[i];
    }
    return NULL;
}

static struct host_node *
make_node(struct arena *arena, struct host_node **edge)
{
    if (*edge == NULL)
        *edge = arena_new(arena, struct host_node);
    return *edge;
}

static struct host_node *
make_child(struct arena *arena, struct host_node *node, char character)
{
    struct host_node *child = child_of(node, character);
    size_t count = node->n_children;

    if (child != NULL)
        return child;

    /* The array doubles, so it is full at each power of two. */
    if ((count & (count - 1)) == 0) {
        struct host_node *children = arena_alloc(arena, MAX(2 * count, 1), sizeof(*children));

        for (size_t i = 0; i < count; i++)
            children[i] = node->children[i];
        node->children = children;
    }

    child = &node->children[node->n_children++];
    *child = (struct host_node){ .character = character };
    return child;
}

/* The position of the first star in the label that has a star at `last`. */
static size_t
first_star(const char *pattern, size_t last)
{
    const char *dot = memrchr(pattern, '.', last);

    return (size_t)(strchr(dot != NULL ? dot : pattern, '*') - pattern);
}

void
host_index_add(struct host_index *index, struct arena *arena, const char *pattern, uint16_t port,
               const void *item)
{
    struct host_node *node = make_node(arena, &index->root);
    bool deep = text_after(pattern, "**") != NULL;

    for (size_t left = strlen(pattern); left-- > 0;) {
        if (pattern[left] == '*') {
            left = first_star(pattern, left);
            node = make_node(arena, deep && left == 0 ? &node->double_star : &node->star);
        } else {
            node = make_child(arena, node, pattern[left]);
        }
    }

    node = make_child(arena, node, END_OF_HOST);
    for (; port > 0; port /= 10)
        node = make_child(arena, node, (char)('0' + port % 10));

    struct host_entry *entry = arena_new(arena, struct host_entry);
    *entry = (struct host_entry){ node->entries, strchr(pattern, '*') ? pattern : NULL, item };
    node->entries = entry;
}

static void
visit_leaf(const struct host_node *node, const struct search *search)
{
    node = child_of(node, END_OF_HOST);
    for (uint16_t port = search->port; node != NULL && port > 0; port /= 10)
        node = child_of(node, (char)('0' + port % 10));

    for (struct host_entry *entry = node ? node->entries : NULL; entry; entry = entry->next) {
        if (entry->wildcard == NULL || glob_match(entry->wildcard, search->host, '.'))
            search->visit(entry->item, search->context);
    }
}

/* The first `left` characters of the host are still to match. Recurses once for each label. */
static void
descend(const struct host_node *node, size_t left, const struct search *search)
{
    for (; node != NULL; node = child_of(node, search->host[--left])) {
        if (node->double_star != NULL)
            visit_leaf(node->double_star, search);

        for (size_t rest = left; node->star != NULL; rest--) {
            descend(node->star, rest, search);
            if (rest == 0 || search->host[rest - 1] == '.')
                break;
        }

        if (left == 0) {
            visit_leaf(node, search);
            return;
        }
    }
}

void
host_index_visit(const struct host_index *index, const char *host, uint16_t port,
                 host_visitor *visit, void *context)
{
    descend(index->root, strlen(host), &(struct search){ host, port, visit, context });
}
