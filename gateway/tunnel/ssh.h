/*
 * One nacre-ssh, which serves one SSH connection to one sandbox.
 *
 * It speaks the link's own messages (proto/nacre/link.proto), and those that a caller could cause
 * through the API are passed on. So a client that takes it over gains nothing.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/*
 * Gives the socket that carries SSH, which closes when the server ends. The server must be freed
 * when the sandbox stops being Ready, and the name of its caller must last until then.
 */
struct ssh_server *ssh_server_start(struct sandbox *, const char *caller, int *socket,
                                    struct error *);

/* Kills the commands that are still running. Takes NULL. */
void ssh_server_free(struct ssh_server *);
