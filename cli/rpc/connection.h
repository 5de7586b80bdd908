/*
 * One HTTP/2 connection to a gateway, which carries any number of calls (cli/rpc/call.h).
 *
 * It is built on nghttp2 because loading gRPC's own library takes longer than a whole command
 * should. There are no threads and no callbacks: bytes move only inside connection_wait, and the
 * caller then looks at its calls and descriptors.
 *
 *     while (!done) {
 *         take messages with call_poll, give some with call_send while call_has_room
 *         connection_wait(connection, fds, count, -1, error);
 *     }
 *
 * A connection that breaks or falls silent ends all its calls with the reason. The gateway pings
 * too, so a program with open calls must not stay away from connection_wait for many seconds.
 */
#pragma once

#include <poll.h>

#include "cli/rpc/tls.h"

struct connection;

struct connection *connection_open(const char *url, const struct tls_identity *, struct error *);

/* Each call from now on carries the token that `get` gives as it starts, or fails with its error.
 */
void connection_set_bearer(struct connection *, const char *(*get)(void *context, struct error *),
                           void *context);

/* Every call must have been freed. NULL is allowed. */
void connection_close(struct connection *);

/*
 * Sends what it can, then waits until a call may have news or more room, one of `fds` is ready as
 * for poll(2), or `timeout_ms` has passed (-1 for no limit).
 *
 * A broken connection is no error here: its calls fail, once what did arrive has been taken. The
 * one to expect is ERROR_CANCELLED, for a signal that cli/interrupt.h has deferred.
 */
int connection_wait(struct connection *, struct pollfd *fds, size_t count, int timeout_ms,
                    struct error *);
