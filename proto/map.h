/*
 * Fields of type map<string, string>. protobuf-c gives each an entry type of its own, all with one
 * layout, so these macros take a message and the name of its field:
 *
 *     const char *driver = MAP_GET(request, annotations, ANNOTATION_DRIVER);
 *     MAP_PUT(arena, metadata, labels, "team", "blue");
 *
 * Each call walks the map. To copy one, share its array or use wire_copy.
 */
#pragma once

#include "proto/wire.h"

struct map_entry {
    ProtobufCMessage base;
    const char *key;
    const char *value;
};

/* The entries as an array of the common type. A map with other values does not compile. */
#define MAP_ENTRIES(message, field) \
    _Generic((message)->field[0]->value, const char * : (struct map_entry *const *)(message)->field)

/* NULL if the key is absent. */
#define MAP_GET(message, field, key) map_get(MAP_ENTRIES(message, field), (message)->n_##field, key)

/* Adds or replaces, keeping the pointers. A message that shares the old array is not changed. */
#define MAP_PUT(arena, message, field, key, value) \
    ((void)MAP_ENTRIES(message, field), map_put(arena, &(message)->base, #field, key, value))

const char *map_get(struct map_entry *const *entries, size_t count, const char *key);
void map_put(struct arena *, ProtobufCMessage *, const char *field_name, const char *key,
             const char *value);

/* Gives the field those entries, whose keys differ, in place of its own. It keeps their texts. */
void map_replace(struct arena *, ProtobufCMessage *, const char *field_name,
                 struct map_entry *const *entries, size_t count);
