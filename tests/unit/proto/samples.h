/* Packed messages for the tests. */
#pragma once

#include "proto/wire.h"

/* The bytes of a string literal. Octal escapes end by themselves, so the tests use those. */
#define BYTES(literal) ((struct slice){ (const uint8_t *)(literal), sizeof(literal) - 1 })

/* `inner` as field `number` of a message. */
struct slice sample_within(struct arena *, uint32_t number, struct slice inner);

struct slice sample_repeated(struct arena *, struct slice, size_t count);

/* A valid message of that type, with fields picked and filled by unit_random. */
struct slice sample_random(struct arena *, const ProtobufCMessageDescriptor *);

bool sample_equal(struct slice, struct slice);
