/*
 * Unix stream sockets that are named by a folder and a file in it, so that the folder's path may
 * be longer than sun_path. Both calls need /proc, and return a non-blocking descriptor.
 */
#pragma once

#include "base/error.h"

/*
 * Replaces any socket of that name. The name appears only once the socket listens, and anyone
 * who can reach it may connect: the folder is the guard.
 */
int socket_listen(int directory, const char *name, struct error *);

/* Follows no link, since whoever listens may not be trusted. */
int socket_connect(int directory, const char *name, struct error *);
