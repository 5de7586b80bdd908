/*
 * Protobuf messages in and out of bytes. Nothing else calls protobuf-c's unpack, which trusts its
 * input too far: here a check of the bytes against the descriptor comes first.
 *
 * In an unpacked message no string is NULL or cut short by a NUL, map keys are unique, and map
 * values are present. A message field that was absent is NULL. Everything lives in the arena, and
 * nothing points into the input. These functions keep no state and suit any thread.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* Returns the message, or NULL with an error that names the field at fault. */
void *wire_unpack(const ProtobufCMessageDescriptor *, struct slice bytes, struct arena *,
                  struct error *);

struct slice wire_pack(const void *message, struct arena *);

/* The same into `data`, where `size` is what protobuf_c_message_get_packed_size says. */
void wire_pack_into(const void *message, uint8_t *data, size_t size);

/* A deep copy of a message that we hold. */
void *wire_copy(const void *message, struct arena *);

/* A message with every field at its default: wire_new(arena, &sandbox__descriptor). */
void *wire_new(struct arena *, const ProtobufCMessageDescriptor *);

/* The path of the first field that our schema lacks, such as "spec.template.9", or NULL. */
const char *wire_unknown_field(const void *message, struct arena *);
