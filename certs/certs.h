/*
 * The gateway's TLS material, and who a peer is. All certificates and keys here are PEM text.
 *
 * The gateway has a CA of its own, which signs its server certificate and the certificate of the
 * local administrator. An operator may supply the server's certificate, a CA for clients, or both.
 * The gateway's own CA is trusted for clients in every case: its key lies beside the database, so
 * whoever can read it has the gateway already, and local clients keep working with no set-up.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define CERTS_ROLE_ADMIN "admin"

struct certs_request {
    const char *state_folder; /* the files go in its tls/, which is made if need be */
    const char *bind_address;
    struct strings server_sans;

    /* The operator's files, or NULL. The first two come together. */
    const char *tls_cert;
    const char *tls_key;
    const char *tls_client_ca;
};

struct certs {
    const char *server_chain;
    const char *server_key;
    const char *client_ca; /* one or more */

    /*
     * What to register for this user's clients. `local_host` is NULL if there is nothing to
     * register, because the operator's certificate has no name that leads here or no root that can
     * be found; a warning has then been logged.
     */
    const char *local_host; /* for a URL, so an IPv6 address is in brackets */
    const char *local_ca;
    const char *local_certificate;
    const char *local_key;
};

/*
 * Makes what is missing, renews what nears its end or lacks a name, and checks the operator's
 * files. It never replaces the CA. It blocks on the disk, and may be killed at any point.
 */
int certs_prepare(struct certs *, struct arena *, const struct certs_request *, struct error *);

struct certs_identity {
    char name[257];  /* the subject's CN */
    char role[257];  /* its OU, or "" if it has none or several */
    char serial[65]; /* in lower-case hexadecimal */
    int64_t expires_ms;
};

/* Reads a certificate that TLS has already verified. Any thread may call it. */
int certs_identify(const char *pem, struct certs_identity *, struct error *);
