/* The authority that this sandbox alone trusts, and the certificates that it makes for hosts. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

/* From PEM. Both may be empty, and then nothing is certified. After an error the old one stays. */
int authority_set(const char *certificate, const char *key, struct error *);

/* Gives the server's side of a handshake a certificate for `host`, and its key. */
int authority_certify(SSL *, const char *host, struct error *);
