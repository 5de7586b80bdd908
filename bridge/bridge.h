/*
 * The link over a plain byte stream, such as a serial port or TLS, which cannot pass descriptors.
 *
 *     gateway ── link ── bridge ══ wire ══ bridge ── link ── supervisor
 *
 * Both ends see an ordinary link. For each pipe or socket that comes with a frame, the far bridge
 * makes another, and the two carry bytes between them with flow control of their own. The gateway's
 * side does not trust the wire.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct bridge_wire {
    int fd;

    /* The sandbox's end stays open from one gateway's connection to the next. Set at both ends. */
    bool lasting;

    /*
     * NULL to use the descriptor itself. They fail with EAGAIN only if the descriptor has to become
     * ready. A write may be repeated with more bytes, at another address.
     */
    ssize_t (*read)(void *context, void *data, size_t size);
    ssize_t (*write)(void *context, const void *data, size_t size);
    void (*close)(void *context);
    void *context;
};

/*
 * The gateway's side, from any thread. Takes the wire even on failure, and returns the link's
 * socket. Closing that ends the bridge. One thread of its own serves all bridges.
 */
int bridge_attach(const struct bridge_wire *, struct error *);

/* Gives a new connection to the supervisor. */
typedef int bridge_connect(void *context, struct error *);

/*
 * The sandbox's side. Takes the wire, ignores SIGPIPE, and blocks. Returns -1 with the cause when
 * it is over: with the first session, or on a lasting wire once that breaks or `connect` fails.
 */
int bridge_serve(const struct bridge_wire *, bridge_connect *connect, void *context,
                 struct error *);
