/*
 * A byte stream between descriptors of ours and a sandbox, with back-pressure both ways. Each has a
 * session of its own, and any number share the context's connection.
 *
 *     while ((state = tunnel_step(tunnel, fds, error)) == CALL_WAITING)
 *         connection_wait(connection, fds, TUNNEL_FDS, -1, error);
 */
#pragma once

#include "cli/context.h"

#define TUNNEL_FDS 2

struct tunnel_target {
    const char *sandbox;
    const char *host; /* on the sandbox's loopback; NULL for its SSH server */
    uint16_t port;
};

/* The context is connected. The target and the descriptors stay the caller's. */
struct tunnel *tunnel_open(struct context *, const struct tunnel_target *, int input, int output);

/* Acts on what `fds` shows, which at first is zeroed, and leaves there what to wait for. */
enum call_state tunnel_step(struct tunnel *, struct pollfd fds[TUNNEL_FDS], struct error *);

void tunnel_free(struct tunnel *);
