/*
 * How `backup` and `restore` reach a running gateway: a unix socket in the state folder, for the
 * gateway's own user. A connection carries one request and its answer, each a frame of text. An
 * answer starts with CONTROL_GRANTED or CONTROL_REFUSED.
 *
 * This is the asking end, and it blocks. control_server.h is the gateway's.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/frame.h"

#define CONTROL_SOCKET "control.sock"
#define CONTROL_MAX_SIZE (8 * KIB)
#define CONTROL_GRANTED '+'
#define CONTROL_REFUSED '-'

/* Gives the URL of the database, less all that follows the scheme unless it is SQLite. */
#define CONTROL_DATABASE "database"

/*
 * With a sandbox's id. Gives the id of a snapshot of it, which has no name and is removed when the
 * connection closes.
 */
#define CONTROL_SNAPSHOT "snapshot "

/* The gateway drains and starts anew in the same process, which closes the connection. */
#define CONTROL_RESTART "restart"

/* For either end. The text fits in the socket's buffer, so this does not wait. */
int control_send(struct frame_stream *, const char *text, struct error *);

/* Fails with UNAVAILABLE if no gateway serves from that folder. */
int control_connect_to(const char *state_folder, struct error *);

const char *control_request(int connection, const char *request, struct arena *, struct error *);
