/* Base64, as RFC 4648 has it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum base64_alphabet {
    BASE64_STANDARD,
    BASE64_URL,
};

/* Appends the digits, with padding, on one line. */
void base64_encode(struct buffer *digits, const void *data, size_t size, enum base64_alphabet);

/* Appends the bytes. Takes either alphabet, with or without padding, and skips white space. */
bool base64_decode(struct buffer *bytes, const char *digits);
