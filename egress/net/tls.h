/* TLS towards the sandbox, under its own authority, and towards servers, which are verified. */
#pragma once

#include <openssl/ssl.h>

#include "base/buffer.h"
#include "policy/host.h"

/* Each takes the place of the system's unless it is empty. They are read when first needed. */
void tls_set_roots(const char *file, const char *folder);

/* What a client's first message asks for. */
struct hello {
    char name[HOST_SIZE]; /* from host_normalize, or "" */
    bool offers_http;
    bool offers_others;
};

/* Returns 1 once the bytes hold a whole ClientHello, 0 if more must come, or -1. */
int tls_read_hello(struct slice, struct hello *, struct error *);

/* The server's side of a handshake, with a certificate for `host`. */
SSL *tls_accept(const char *host, struct error *);

enum tls_offer {
    TLS_OFFER_NOTHING,
    TLS_OFFER_HTTP1,
    TLS_OFFER_HTTP1_FIRST,
    TLS_OFFER_HTTP2_FIRST,
};

/* The client's side of a handshake that succeeds only with a certificate for `host`. */
SSL *tls_connect(const char *host, enum tls_offer, struct error *);

bool tls_chose_http2(const SSL *);
