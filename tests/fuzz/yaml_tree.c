/* Libraries: yaml_tree */
#include <assert.h>

#include "base/text.h"
#include "base/yaml_tree.h"

static void
check(const struct yaml_node *node, size_t depth)
{
    size_t count = 0;

    assert(depth < YAML_MAX_DEPTH && node->line > 0);
    assert((node->text != NULL) == (node->kind == YAML_NULL || node->kind == YAML_SCALAR));

    for (const struct yaml_node *child = node->first; child != NULL; child = child->next, count++) {
        assert(child->parent == node);
        assert(node->kind == YAML_MAP ? yaml_get(node, child->key) == child : child->key == NULL);
        check(child, depth + 1);
    }
    assert(count == node->count);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct error error;
    const struct yaml_node *root = yaml_tree_parse(&arena, "f", data, size, &error);

    if (root != NULL)
        check(root, 0);
    else
        assert(text_after(error.message, "f:") != NULL);
    return 0;
}
