/* A port of ours that leads to a port in a sandbox, for as long as that sandbox is Ready. */
#pragma once

#include "cli/tunnel.h"

struct forward {
    int listener; /* starts as -1 */
    const char *address;
    uint16_t port;
    struct tunnel_target target;
};

#define cleanup_forward CLEANUP(forward_close)

/*
 * Listens on [ADDRESS:]PORT, where the port 0 takes a free one. Unless the target has a host and a
 * port, they become localhost and the same port.
 */
int forward_listen(struct context *, const char *local, struct forward *, struct error *);
void forward_close(struct forward *);

/* Serves until a signal ends the program, or fails with the reason why it cannot go on. */
int forward_serve(struct context *, struct forward *, struct error *);

/* Leaves that to a new process, and returns once it is serving. No call may be open. */
int forward_detach(struct context *, struct forward *, struct error *);

/* What the files of this folder share. `serving` is called once the sandbox has been seen Ready. */
int forward_relay(struct context *, const struct forward *,
                  int (*serving)(struct context *, const struct forward *, struct error *),
                  struct error *);
