/*
 * The CA of the link port. It is not the users' CA, so that a pod's certificate opens nothing but
 * that pod's link. Gateways that serve one cluster share its file.
 */
#pragma once

#include "certs/credential.h"

#define LINK_AUTHORITY_FILE "link-ca.pem"

/* PEM text. */
struct link_identity {
    const char *authority;
    const char *certificate;
    const char *key;
};

/* Reads the folder's, or makes it. */
int link_authority(struct credential *, const char *folder, struct error *);

/* A new key for that sandbox's sidecar, or with NULL for a gateway. Any thread may call it. */
int link_issue(struct link_identity *, struct arena *, const struct credential *authority,
               const char *sandbox_id, struct error *);
