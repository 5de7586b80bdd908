/*
 * The one SSH connection. The gateway has authenticated the client, and the client the gateway, so
 * any user is let in and the host key is made up on the spot.
 */
#pragma once

#include "base/error.h"

/* Takes the socket, and reads nothing from it yet. libssh loads what it needs from files here. */
int connection_open(int fd, struct error *);

/* Returns when the client has gone. */
void connection_serve(void);
