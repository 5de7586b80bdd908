/*
 * Renews credentials before they expire. On the event loop.
 *
 * What a renewal takes is sealed in its provider's row, so a new access token and the refresh token
 * that came with it are stored together or not at all. A refresh token may be good only once: a
 * gateway therefore claims the renewal in that row before it asks, and of claims that cross only
 * one is stored. A failure leaves the credential as it is, and is tried again ever more slowly.
 */
#pragma once

#include "gateway/provider/provider.h"
#include "proto/messages.h"

/* After the providers are loaded. */
void refresh_start(void);

/* Renews now, or joins the renewal that is under way. `error` is NULL on success. */
typedef void refresh_done(void *context, const struct error *error);
void refresh_now(const struct provider *, const char *key, refresh_done *, void *context);

/* Seals the grant into the state of one of the provider's credentials. */
int refresh_seal(RefreshState *, const Provider *, const RefreshGrant *, struct arena *,
                 struct error *);
