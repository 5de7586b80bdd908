/* Jansson, for the JSON of engines, registries and their users' files. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define JSON_MAX_FILE_SIZE (4 * MIB)

/* A document, with or without a byte order mark. `name` says in an error whose it is. */
json_t *json_parse(struct slice text, const char *name, struct error *);

/* A file that is missing or blank reads as an empty object. */
json_t *json_read_settings(const char *path, struct error *);

/* What a path such as "State.Status" leads to, or NULL. The object may be NULL. */
json_t *json_at(const json_t *object, const char *path);

/* The string there, or "". */
const char *json_text_at(const json_t *object, const char *path);

/* Copies of the strings in the array there. */
struct strings json_strings_at(struct arena *, const json_t *object, const char *path);

/* Sets a key of the object for each KEY=VALUE. */
void json_add_pairs(json_t *object, const struct strings *pairs);
