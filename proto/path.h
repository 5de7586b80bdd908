/* The way from the outermost message to a field, kept on the stack and spelt out only for errors.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/error.h"

struct path {
    const struct path *parent; /* NULL in the outermost message */
    const ProtobufCFieldDescriptor *field;
    size_t index; /* if the field is repeated */
};

/* Puts the path, such as "spec.command[2]", in front of the error and in its `field`. Returns -1.
 */
int path_blame(const struct path *, struct error *);
