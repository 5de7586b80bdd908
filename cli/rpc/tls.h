/* TLS to a gateway, with each way that it can fail put into words. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "cli/rpc/endpoint.h"

/* PEM text. One who logs in has no certificate or key, and with no authority trusts the system's.
 */
struct tls_identity {
    const char *authority; /* the CAs that may have signed the gateway's certificate */
    const char *certificate;
    const char *key;
};

struct tls;

/* Blocks until the handshake is done, or until a time on the steady clock. */
struct tls *tls_connect(const struct endpoint *, const struct tls_identity *, int64_t deadline_ms,
                        struct error *);
void tls_close(struct tls *);

int tls_fd(const struct tls *);

/* Returns the number of bytes, 0 if the socket must become readable first, or -1. */
ssize_t tls_read(struct tls *, void *data, size_t size, struct error *);

/* Whether tls_read has input left that polling the socket would not show. */
bool tls_has_input(const struct tls *);

/* Consumes what the socket takes. If any is left, wait until it is writable and call again. */
int tls_write(struct tls *, struct buffer *, struct error *);
