/*
 * From a request to the provider that it asks for, checked and with its secrets in the clear. Pure.
 * A draft points into the arguments and the arena. No error repeats a secret.
 */
#pragma once

#include "proto/map.h"
#include "proto/messages.h"

#define DRAFT_MAX_CREDENTIALS 32
#define DRAFT_MAX_CONFIG 64
#define DRAFT_MAX_KEY 256
#define DRAFT_MAX_VALUE (8 * KIB)

/* What a reply has in place of a secret. Sent back in an update, it leaves the secret as it is. */
#define DRAFT_REDACTED "REDACTED"

/* Its metadata is the caller's to fill. */
Provider *draft_create(const Provider *wanted, struct arena *, struct error *);

/* The same for a type that is a stored profile, of that scope. */
Provider *draft_create_from(const Provider *wanted, const ProviderProfile *, const char *scope,
                            struct arena *, struct error *);

/* Puts in one secret, in place. An expiry of 0 is never. */
int draft_set(Provider *, const char *credential, const char *secret, int64_t expires_ms,
              struct arena *, struct error *);

/* `old` has its secrets. An empty value removes its key, and what is not mentioned stays. */
Provider *draft_update(const Provider *old, const UpdateProviderRequest *, struct arena *,
                       struct error *);

/* Since the epoch. 0 is never. */
int64_t draft_expiry_ms(const Provider *, const char *credential);

/* Whether a credential may have that name. */
int draft_check_variable(const char *field, const char *name, struct error *);

/* Secrets are pasted, or read from files, with a line's end. */
const char *draft_trim(const char *, struct arena *);
