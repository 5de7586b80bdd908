/* The JSON around calls, read so that no server can find other members in it than we do. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

#define cleanup_json CLEANUP(json_decrefp)

/* An object or an array, in UTF-8, with no key twice in one object. Errors quote nothing. */
json_t *envelope_parse(struct slice, struct error *);

/*
 * A member, or NULL if it is absent or null, or if `object` is none. Refuses a key that differs
 * from the name only in case, since Go's and .NET's decoders would take it for the same.
 */
int envelope_member(json_t *object, const char *name, json_t **member, struct error *);

/* The same for a member that must be a string without NUL. It lives as long as the object. */
int envelope_text(json_t *object, const char *name, const char **text, struct error *);
