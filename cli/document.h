/* Output for programs: a Jansson value, printed as JSON or as YAML. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "proto/map.h"
#include "proto/messages.h"

enum format {
    FORMAT_TABLE, /* for people: see cli/output.h */
    FORMAT_JSON,
    FORMAT_YAML,
};

int document_parse_format(const char *name, enum format *, struct error *);

/* Takes the value. */
int document_print(json_t *, enum format, FILE *, struct error *);

/* The same on stdout for a stream, which has no end to close a list at: JSON Lines, or YAML's. */
int document_print_streamed(json_t *, enum format, struct error *);

/* Add to an object. NULL becomes null, and text that is not UTF-8 is escaped. */
void document_put_text(json_t *object, const char *key, const char *text);
void document_put_texts(json_t *object, const char *key, const char *const *texts, size_t count);
void document_put_number(json_t *object, const char *key, int64_t number);

/* An object from a message's map<string, string>: DOCUMENT_MAP(metadata, labels). */
#define DOCUMENT_MAP(message, field) document_map(MAP_ENTRIES(message, field), (message)->n_##field)
json_t *document_map(struct map_entry *const *entries, size_t count);

/* The fields that a sandbox's document and a template's start with. */
json_t *document_of_metadata(struct arena *, const ObjectMeta *);
