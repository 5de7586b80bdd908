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

#define CERTS_LOCAL_ADMIN "admin"
#define CERTS_ROLE_ADMIN "admin"

/* In a token's certificate and an enrolled client's, the OU is one of these and a record's id. */
#define CERTS_ROLE_INVITED "nacre-invitation-"
#define CERTS_ROLE_ENROLLED "nacre-client-"

/* In the certificate with which one gateway relays calls to another. */
#define CERTS_ROLE_GATEWAY "nacre-gateway"

struct certs_request {
    const char *state_folder; /* the files go in its tls/, which is made if need be */
    const char *bind_address;
    struct strings server_sans;
    int64_t lifetime_ms; /* of what is issued now */

    /* The operator's files, or NULL. The first two come together. */
    const char *tls_cert;
    const char *tls_key;
    const char *tls_client_ca;
};

struct certs {
    const char *server_chain;
    const char *server_key;
    const char *server_root; /* what clients must trust; NULL if it cannot be found */
    struct strings server_hosts;
    const char *client_ca; /* one or more */

    /* The gateway's own CA. */
    const char *authority;
    const char *authority_key;

    /* After this time on the wall clock, certs_prepare has something to renew. */
    int64_t renewal_ms;

    /*
     * What to register for this user's clients. `local_host` is NULL if there is nothing to
     * register, because the operator's certificate has no name that leads here or no root that can
     * be found; a warning has then been logged.
     */
    const char *local_host; /* for a URL, so an IPv6 address is in brackets */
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
