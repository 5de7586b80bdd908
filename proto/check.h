/*
 * Decides, in one pass over the bytes, whether protobuf-c may be trusted with them. Left alone it
 * recurses without limit, cuts strings at a NUL, takes any bytes for UTF-8, keeps duplicate map
 * keys, merges a repeated message in quadratic time, and can allocate 140 times what it was given.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"
#include "base/error.h"

/* As in Google's libraries. A level of a JSON object takes three. */
#define CHECK_MAX_DEPTH 100

/* The memory that unpacking may take, beyond one copy of the strings and bytes. */
#define CHECK_MAX_OVERHEAD (32 * MIB)

/* Fails with INVALID_ARGUMENT or RESOURCE_EXHAUSTED. */
int check_message(const ProtobufCMessageDescriptor *, struct slice bytes, struct error *);
