/* The pieces of gRPC's format that lie on top of HTTP/2. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define GRPC_PREFIX_SIZE 5
#define GRPC_MAX_MESSAGE (64 * MIB)

/* Appends a message's prefix, and returns the place for its `size` bytes. */
uint8_t *grpc_append_message(struct buffer *, size_t size);

/* Returns 1 with the message at the front of `input`, 0 if it is not all there yet, or -1. */
int grpc_peek_message(const struct buffer *input, struct slice *message, struct error *);

/* The code that a grpc-status header names. */
enum error_code grpc_decode_status(struct slice value);

/* Undoes the percent-encoding of a grpc-message header. Cuts to fit, and always adds a NUL. */
void grpc_decode_message(char *text, size_t size, struct slice value);
