/*
 * The OpenID provider's keys. They are fetched at the start, and again for a call that finds them
 * too old or names a key that they lack. So a new key works at once, and one that is withdrawn
 * works for at most --oidc-jwks-ttl.
 */
#pragma once

#include "config/oidc.h"
#include "oidc/keyset.h"

/* Anyone can ask for a fetch by making up a key's id, and have a request kept meanwhile. */
#define ISSUER_MIN_INTERVAL_MS 1000
#define ISSUER_MAX_WAITING 256
#define ISSUER_MAX_WAITING_BYTES (64 * MIB)

/* The settings stay valid. A provider that is down does not keep the gateway from starting. */
void issuer_open(const struct oidc_config *);

/* Runs `done`, perhaps at once, when issuer_keys is as fit for this token as it will get. */
void issuer_await_keys(const char *token, size_t request_size,
                       void (*done)(void *context, const struct error *), void *context);

/* Valid for this turn of the loop. Fails if they are too old and could not be fetched again. */
const struct keyset *issuer_keys(struct error *);
