/*
 * Items in order of time, with a cursor. The cursor is on an item and not on a row, so it does not
 * move when others come and go. A zeroed list is empty and ready.
 */
#pragma once

#include "cli/term/item.h"

struct list {
    struct item **items;
    size_t count;
    struct item *cursor; /* or NULL; set it with list_select */
    bool newest_first;
};

/* Takes the item, which may be NULL. It replaces one of the same sandbox, time and id. */
void list_put(struct list *, struct item *);

/* NULL if it has none. `sandbox_id` may be NULL for any. */
struct item *list_find(const struct list *, enum item_kind, const char *sandbox_id, const char *id);

/* The row of an item that is in it. */
size_t list_index(const struct list *, const struct item *);

/* Frees the item. A cursor that was on it goes to the next, or else to the one before. */
void list_remove(struct list *, struct item *);

/*
 * The same, except under the cursor, where the item stays with its outcome until the cursor leaves.
 * So a key that was meant for it finds no other in its place.
 */
void list_close(struct list *, struct item *, const char *outcome);

/* Marks the items of a kind as stale; closes those that still are. `sandbox_id` may be NULL. */
void list_mark(struct list *, enum item_kind, const char *sandbox_id);
void list_sweep(struct list *, const char *outcome);

void list_select(struct list *, struct item *);
void list_free(struct list *);
