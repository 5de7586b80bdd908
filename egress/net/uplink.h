/* A confined program's one channel (proto/channel.h) to the gateway. The process ends with it. */
#pragma once

#include "egress/net/loop.h"
#include "proto/channel.h"

/*
 * The task runs when there may be something to receive or to flush, and must flush last. With
 * `may_lose_fds`, a message for whose descriptors there is no room comes without any.
 */
void uplink_open(const char *program, int fd, struct task *, bool may_lose_fds);

/* NULL if no whole message has come. */
void *uplink_receive(const ProtobufCMessageDescriptor *, struct arena *, struct frame_fds *);

/* Sending is queueing and flushing. */
void uplink_send(const void *message);
void uplink_queue(const void *message);
void uplink_flush(void);

/* The bytes that are queued. */
size_t uplink_backlog(void);
