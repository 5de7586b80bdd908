/*
 * The credentials that the gateway keeps for itself, one to a file. The caller holds the lock of
 * their folder. Private to certs/.
 */
#pragma once

#include "certs/issue.h"

/* Reads the CA, and makes one only if there is no file: every client depends on it. */
int own_authority(struct credential *, const char *path, struct error *);

/* Reads a leaf, and issues it anew unless it is sound, has every host and has half its life left.
 */
int own_leaf(struct credential *, const char *path, const struct certificate_profile *,
             const struct credential *authority, struct error *);
