/*
 * The supervisor's end of the link (proto/nacre/link.proto). There is one connection at a time,
 * from outside our pid namespace. A new one replaces it, and losing it releases every stream.
 */
#pragma once

#include "base/frame.h"
#include "nacre/link.pb-c.h"

/* Takes the socket, which does not block. `folder` holds its name in the sandbox, or is NULL. */
void link_listen(int fd, const char *folder);

/* Whether a gateway is connected and keeps up. What commands can cause at will waits for this. */
bool link_has_room(void);

/* Sends a message on stream 0. Takes the descriptors, which may be NULL. */
void link_tell(Link__Up__BodyCase, void *body, struct frame_fds *);

/* The same on any stream, and a stream's Failure. */
void link_answer(uint64_t stream, Link__Up__BodyCase, void *body, struct frame_fds *);
void link_refuse(uint64_t stream, const struct error *);
