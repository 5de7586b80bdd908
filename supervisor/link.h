/*
 * The supervisor's end of the link (proto/nacre/link.proto). There is one connection at a time,
 * from outside our pid namespace. A new one replaces it.
 */
#pragma once

#include "base/arena.h"
#include "base/frame.h"
#include "nacre/link.pb-c.h"

/* These are called from the event loop, and never from within a function that sends. */
struct link_handler {
    void (*connected)(void);

    /* The message is in the arena. What it leaves of that and of the descriptors is freed. */
    void (*received)(const Link__Down *, struct arena *, struct frame_fds *);

    void (*lost)(void);
};

/* Takes the socket, which does not block. The handler must last. */
void link_listen(int fd, const struct link_handler *);

/* Whether a gateway is connected and keeps up. What commands can cause at will waits for this. */
bool link_has_room(void);

/* Sends a message on stream 0. Takes the descriptors, which may be NULL. */
void link_tell(Link__Up__BodyCase, void *body, struct frame_fds *);

/* The same on any stream, and a stream's Failure. */
void link_answer(uint64_t stream, Link__Up__BodyCase, void *body, struct frame_fds *);
void link_refuse(uint64_t stream, const struct error *);
