/* A socket that leads into a sandbox of another gateway: a ForwardTcp call of our own making. */
#pragma once

#include "base/error.h"
#include "openshell/tunnel.pb-c.h"

typedef void conduit_failed(void *context, const struct error *);

/*
 * Calls the gateway at HOST:PORT in the name of the certificate's holder, as relay.h does. Gives
 * the socket, which can be written at once. Bytes go only as fast as each end takes them, and the
 * end of the sandbox's passes on. `failed` runs at most once, and not before this has returned.
 */
struct conduit *conduit_open(const char *address, const char *certificate, TcpForwardInit *,
                             conduit_failed *, void *context, int *socket, struct error *);

/* No callback follows. Takes NULL. */
void conduit_close(struct conduit *);
