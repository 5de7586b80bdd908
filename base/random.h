/* Randomness from the kernel, fit for keys. It cannot fail. */
#pragma once

#include <stddef.h>

#define RANDOM_UUID_SIZE 37

void random_bytes(void *data, size_t size);

/* A version 4 UUID in lower case. */
void random_uuid(char uuid[RANDOM_UUID_SIZE]);
