/*
 * A hash table from text to pointers. It copies the keys and does not own the values.
 * A zeroed table is empty and ready. Each table seeds its hash, so a peer cannot plan collisions.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table {
    struct table_entry **buckets;
    size_t n_buckets;
    size_t count;
    uint64_t seed;
};

/* NULL if the key is absent. */
void *table_get(const struct table *, const char *key);

/* These return the value that the key had, or NULL. */
void *table_put(struct table *, const char *key, void *value);
void *table_remove(struct table *, const char *key);

/* A number as a key: table_get(table, table_key(id).text). */
struct table_key {
    char text[17];
};
struct table_key table_key(uint64_t);

/* The `count` values in no order, in an array that the caller frees. */
void **table_values(const struct table *);

/* Leaves the table empty. `free_value` may be NULL. */
void table_free(struct table *, void (*free_value)(void *));
