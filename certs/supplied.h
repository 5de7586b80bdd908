/* The files that an operator supplies. Private to certs/. */
#pragma once

#include "certs/credential.h"

/* Reads a server's chain and key, and refuses what no client would accept. */
int supplied_server(struct credential *, const char *chain_path, const char *key_path,
                    struct error *);

/* Reads CAs for clients. Some may have expired, as during a change of CA, but not all. */
int supplied_authorities(struct credential *, const char *path, struct error *);

/*
 * The root that a client must trust to accept the server, as PEM. It is looked for in the server's
 * own chain, among `authorities`, and in the system's store. NULL if it is in none of them.
 */
char *supplied_root(const struct credential *server, const struct credential *authorities,
                    struct arena *);
