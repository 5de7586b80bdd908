#include "cli/term/list.h"

#include "base/text.h"

static int
compare(const struct list *list, const struct item *a, const struct item *b)
{
    int order = (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);

    if (order == 0)
        order = strcmp(a->id, b->id);
    if (order == 0)
        order = strcmp(a->sandbox_id, b->sandbox_id);
    if (order == 0)
        order = (int)a->kind - (int)b->kind;
    return list->newest_first ? -order : order;
}

/* For an item that is not in the list, this is where it belongs. */
size_t
list_index(const struct list *list, const struct item *item)
{
    size_t low = 0, high = list->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare(list, list->items[middle], item) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void
replace(struct list *list, size_t index, struct item *item)
{
    struct item *old = list->items[index];

    if (item_is_update(old, item))
        item->edition = old->edition;
    if (list->cursor == old)
        list->cursor = item;
    list->items[index] = item;
    item_free(old);
}

void
list_put(struct list *list, struct item *item)
{
    if (item == NULL)
        return;

    size_t index = list_index(list, item);
    if (index < list->count && compare(list, list->items[index], item) == 0) {
        replace(list, index, item);
        return;
    }

    list->items = xreallocarray(list->items, list->count + 1, sizeof(struct item *));
    memmove(list->items + index + 1, list->items + index,
            (list->count++ - index) * sizeof(struct item *));
    list->items[index] = item;
}

static bool
is_of(const struct item *item, enum item_kind kind, const char *sandbox_id)
{
    return item->kind == kind && (sandbox_id == NULL || text_equal(item->sandbox_id, sandbox_id));
}

struct item *
list_find(const struct list *list, enum item_kind kind, const char *sandbox_id, const char *id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (is_of(list->items[i], kind, sandbox_id) && text_equal(list->items[i]->id, id))
            return list->items[i];
    }
    return NULL;
}

void
list_remove(struct list *list, struct item *item)
{
    size_t index = list_index(list, item);

    memmove(list->items + index, list->items + index + 1,
            (--list->count - index) * sizeof(struct item *));
    if (list->cursor == item)
        list->cursor = list->count == 0 ? NULL : list->items[MIN(index, list->count - 1)];
    item_free(item);
}

void
list_close(struct list *list, struct item *item, const char *outcome)
{
    if (item != list->cursor || item->kind == ITEM_SANDBOX) {
        list_remove(list, item);
        return;
    }

    if (!item->is_closed)
        text_escape(item->outcome, sizeof item->outcome, outcome);
    item->is_closed = true;
    item->is_stale = false;
}

void
list_mark(struct list *list, enum item_kind kind, const char *sandbox_id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (is_of(list->items[i], kind, sandbox_id))
            list->items[i]->is_stale = true;
    }
}

void
list_sweep(struct list *list, const char *outcome)
{
    for (size_t i = list->count; i-- > 0;) {
        if (list->items[i]->is_stale)
            list_close(list, list->items[i], outcome);
    }
}

void
list_select(struct list *list, struct item *item)
{
    struct item *left = list->cursor;

    list->cursor = item;
    if (left != NULL && left != item && left->is_closed)
        list_remove(list, left);
}

void
list_free(struct list *list)
{
    for (size_t i = 0; i < list->count; i++)
        item_free(list->items[i]);
    free(list->items);
    *list = (struct list){ 0 };
}
