/* JSON as the google.protobuf.Struct that free-form fields of a request take. */
#pragma once

#include <jansson.h>

#include "proto/messages.h"
#include "proto/wire.h"

/* `object` stays the caller's. */
Struct *structure_of_json(struct arena *, json_t *object);

/* Fails unless the text is a JSON object. */
Struct *structure_parse(struct arena *, const char *text, struct error *);
