/*
 * A wire that is mutual TLS, which a sandbox dials. Each side trusts one CA, whose certificates for
 * servers are all gateways', so no name is checked. After the handshake the gateway sends one line:
 * empty to keep the connection, or the HOST:PORT to dial instead. The bridge's bytes follow.
 *
 * These block until a deadline on the steady clock. SIGPIPE must be ignored.
 */
#pragma once

#include <openssl/ssl.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "bridge/bridge.h"

#define TLS_MAX_LINE 300

#define cleanup_tls CLEANUP(tls_close)

/* From PEM text. */
SSL_CTX *tls_context(const char *authority, const char *certificate, const char *key,
                     struct error *);

/* These take a connected, non-blocking TCP socket. They close it only with the result. */
SSL *tls_accept(SSL_CTX *, int fd, int64_t deadline_ms, struct error *);
SSL *tls_connect(SSL_CTX *, int fd, int64_t deadline_ms, struct error *);

int tls_send_line(SSL *, const char *line, int64_t deadline_ms, struct error *);
int tls_receive_line(SSL *, char line[TLS_MAX_LINE], int64_t deadline_ms, struct error *);

/* The wire takes the connection. */
struct bridge_wire tls_wire(SSL *);

/* Takes NULL, and leaves it. */
void tls_close(SSL **);
