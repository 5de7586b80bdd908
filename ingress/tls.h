/* TLS towards callers, who must have a certificate. */
#pragma once

#include <openssl/ssl.h>

#include "base/arena.h"
#include "base/error.h"
#include "nacre/ingress.pb-c.h"

/* For connections from now on. */
int tls_configure(const Ingress__Certificates *, struct error *);

/* The server's side of a handshake; NULL if the port is plain. */
SSL *tls_for_caller(void);

/* In PEM, after the handshake. "" for NULL. */
const char *tls_caller_certificate(const SSL *, struct arena *);
