#include "base/table.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

struct table_entry {
    struct table_entry *next;
    void *value;
    char key[];
};

static struct table_entry **
bucket_of(const struct table *table, const char *key)
{
    uint64_t hash = table->seed;

    for (; *key != '\0'; key++) {
        hash = (hash ^ (uint8_t)*key) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return &table->buckets[hash & (table->n_buckets - 1)];
}

/* The pointer to the key's entry, or the NULL at the end of its bucket. */
static struct table_entry **
place_of(const struct table *table, const char *key)
{
    struct table_entry **place = bucket_of(table, key);

    while (*place != NULL && !text_equal((*place)->key, key))
        place = &(*place)->next;
    return place;
}

static void
grow(struct table *table)
{
    struct table old = *table;

    table->n_buckets = MAX(16, 2 * old.n_buckets);
    table->buckets = xcalloc(table->n_buckets, sizeof(struct table_entry *));
    random_bytes(&table->seed, sizeof(table->seed));

    for (size_t i = 0; i < old.n_buckets; i++) {
        for (struct table_entry *entry = old.buckets[i], *next; entry != NULL; entry = next) {
            struct table_entry **bucket = bucket_of(table, entry->key);

            next = entry->next;
            entry->next = *bucket;
            *bucket = entry;
        }
    }
    free(old.buckets);
}

void *
table_get(const struct table *table, const char *key)
{
    struct table_entry *entry = table->count == 0 ? NULL : *place_of(table, key);

    return entry == NULL ? NULL : entry->value;
}

void *
table_put(struct table *table, const char *key, void *value)
{
    if (table->count >= table->n_buckets)
        grow(table);

    struct table_entry **place = place_of(table, key);
    if (*place == NULL) {
        size_t size = strlen(key) + 1;

        *place = xcalloc(1, sizeof(**place) + size);
        memcpy((*place)->key, key, size);
        table->count++;
    }

    void *old = (*place)->value;
    (*place)->value = value;
    return old;
}

void *
table_remove(struct table *table, const char *key)
{
    struct table_entry **place = table->count == 0 ? NULL : place_of(table, key);

    if (place == NULL || *place == NULL)
        return NULL;

    cleanup_free struct table_entry *entry = *place;
    *place = entry->next;
    table->count--;
    return entry->value;
}

void **
table_values(const struct table *table)
{
    void **values = xcalloc(table->count, sizeof(*values));
    size_t count = 0;

    for (size_t i = 0; i < table->n_buckets; i++) {
        for (struct table_entry *entry = table->buckets[i]; entry != NULL; entry = entry->next)
            values[count++] = entry->value;
    }
    return values;
}

void
table_free(struct table *table, void (*free_value)(void *))
{
    for (size_t i = 0; i < table->n_buckets; i++) {
        for (struct table_entry *entry = table->buckets[i], *next; entry != NULL; entry = next) {
            next = entry->next;
            if (free_value != NULL)
                free_value(entry->value);
            free(entry);
        }
    }
    free(table->buckets);
    *table = (struct table){ 0 };
}

struct table_key
table_key(uint64_t number)
{
    struct table_key key;

    (void)snprintf(key.text, sizeof(key.text), "%" PRIx64, number);
    return key;
}
