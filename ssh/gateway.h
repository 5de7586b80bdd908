/*
 * The channel to the gateway, which passes our messages on to the sandbox's supervisor as they are
 * (proto/nacre/link.proto). When it breaks, the process ends.
 */
#pragma once

#include <poll.h>

#include "base/frame.h"
#include "nacre/link.pb-c.h"

/* The message and the descriptors that are not taken last until `received` returns. */
void gateway_open(int fd, void (*received)(const Link__Up *, struct frame_fds *));

/* Takes the descriptors, which may be NULL. */
void gateway_send(uint64_t stream, Link__Down__BodyCase, void *body, struct frame_fds *);

/* What to wait for, and what to call once that has come. */
struct pollfd gateway_awaited(void);
void gateway_serve(void);
