/*
 * The gateway's certificates while it runs. Its own are renewed at half their life, and the
 * operator's files are read again when they change. New connections get the new ones; open
 * connections are left alone.
 */
#pragma once

#include "certs/certs.h"
#include "certs/credential.h"
#include "config/gateway.h"

/* Blocks: for start-up, before the port is opened. The configuration stays valid. */
int tls_open(const struct gateway_config *, struct error *);

/*
 * Blocks: for start-up. Registers the gateway for this user's clients and begins to keep the
 * certificates fresh. Returns how those clients reach the gateway, in words.
 */
const char *tls_publish(int port);

/* These are good until the caller returns to the loop. */
const struct certs *tls_certs(void);
const struct credential *tls_authority(void);

int64_t tls_lifetime_ms(void);

/*
 * The URL that a client is to connect to. NULL and 0 stand for the name that other machines are
 * likeliest to know, and for our port. *warning is why it may not work from there, or "".
 */
const char *tls_endpoint(const char *host, int port, const char **warning, struct arena *);
