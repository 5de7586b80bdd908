/* A channel (proto/channel.h) to another process, on the event loop. */
#pragma once

#include "proto/channel.h"

struct peer_type {
    const ProtobufCMessageDescriptor *incoming;
    size_t max_size; /* of an incoming message */

    /*
     * The message lasts until this returns. Descriptors that it does not take are closed. If the
     * gateway had no room for them all, there are none.
     */
    void (*received)(void *context, const void *message, struct frame_fds *);

    /* The other end is gone or has sent nonsense. Nothing follows; the owner closes the peer. */
    void (*lost)(void *context, const struct error *);
};

/* Takes the socket. No callback runs before the loop's next turn. */
struct peer *peer_open(int fd, const struct peer_type *, void *context);

/*
 * Takes the descriptors, which may be NULL. Fails if the message is too large or too much is
 * unread; a broken socket is reported through `lost` instead, and never from within this call.
 */
int peer_send(struct peer *, const void *message, struct frame_fds *, struct error *);

/* What is queued because the other end has yet to read what came before. */
size_t peer_unsent_bytes(const struct peer *);
size_t peer_unsent_fds(const struct peer *);

/* May be called from a callback, and none follows. Takes NULL. */
void peer_close(struct peer *);
