/* The names of a cache's images, each with an id, kept in one file. One thread at a time. */
#pragma once

#include <stdbool.h>

#include "drivers/json.h"

#define NAMES_MAX 10000
#define NAMES_ID_PREFIX "sha256:"

struct names {
    char *path;
    json_t *ids; /* an object */
};

/* A missing file has no names. They are to be closed even after an error. */
int names_open(struct names *, const char *path, struct error *);
void names_close(struct names *);

/* The form in which a name is kept: in full, and without its tag if it has a digest. */
const char *names_normal(struct arena *, const char *name, struct error *);

/* The id that the text names, is, or begins with twelve digits or more; or NULL. */
const char *names_find(const struct names *, struct arena *, const char *text);

size_t names_count(const struct names *, const char *id);

/* Whether removing the text would leave its image with no name. An id stands for all of them. */
bool names_is_last(const struct names *, const char *text);

/* These are durable, and change nothing if they fail. `displaced` gets the ids that lose a name. */
int names_give(struct names *, const char *id, const struct strings *given, struct arena *,
               struct strings *displaced, struct error *);
int names_remove(struct names *, const char *text, struct error *);

/* Adds those of `other` that are not taken. */
int names_adopt(struct names *, const struct names *other, struct error *);
