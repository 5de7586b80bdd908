/*
 * Secrets at rest: AES-256-GCM, under a key in a file of its own.
 *
 * What is sealed is a version byte, the key's fingerprint, a random nonce, the ciphertext and its
 * tag. It opens only with the context that it was sealed with, so it is useless in another row.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define VAULT_KEY_SIZE 32
#define VAULT_FINGERPRINT_SIZE 8

struct vault {
    uint8_t key[VAULT_KEY_SIZE];
    uint8_t fingerprint[VAULT_FINGERPRINT_SIZE];
};

/* Reads the key, in base64. With `may_create`, a missing file gets a new key, durably. Blocks. */
int vault_open(struct vault *, const char *path, bool may_create, struct error *);

struct slice vault_seal(const struct vault *, struct slice secret, struct slice context,
                        struct arena *);

/* Tells another key from damage. */
bool vault_has_key_of(const struct vault *, struct slice sealed);

/* Marks the arena as secret. False unless key, context and every byte are as they were sealed. */
bool vault_unseal(const struct vault *, struct slice sealed, struct slice context, struct arena *,
                  struct slice *secret);
