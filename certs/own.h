/* The credentials that the gateway makes for itself, and keeps in files. Private to certs/. */
#pragma once

#include "certs/issue.h"

/* The two paths may be one. */
struct own_files {
    const char *chain;
    const char *key;
};

/* Makes the folder, and locks it until the descriptor is closed: two starts must share one CA. */
int own_lock(const char *folder, struct error *);

struct certificate_profile own_server_profile(int64_t lifetime_ms);
struct certificate_profile own_admin_profile(int64_t lifetime_ms);

/* Adds the names that this host goes by, and `more`. */
int own_list_hosts(struct strings *hosts, struct arena *, const struct strings *more,
                   struct error *);

int own_make_authority(struct credential *, struct error *);

/* Reads the CA, and makes one only if there is no certificate: every client depends on it. */
int own_authority(struct credential *, struct own_files, struct error *);

/* Reads a leaf, and issues it anew unless it is sound, has every host and half its life left. */
int own_leaf(struct credential *, struct own_files, const struct certificate_profile *,
             const struct credential *authority, struct error *);
