/* Reaching the gateway that holds this sandbox. */
#pragma once

#include "bridge/tls.h"

/* Dials HOST:PORT and follows its redirects. Returns a connection that a gateway has kept. */
SSL *dial_gateway(SSL_CTX *, const char *address, struct error *);
