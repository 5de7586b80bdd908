/* Protobuf messages as the frames of a stream (base/frame.h). */
#pragma once

#include "base/frame.h"
#include "proto/wire.h"

/* Queues the message; frame_flush sends it. Takes the descriptors, which may be NULL. */
int channel_queue(struct frame_stream *, const void *message, struct frame_fds *, struct error *);

/* Like frame_receive, with the message checked and unpacked into the arena. */
int channel_receive(struct frame_stream *, const ProtobufCMessageDescriptor *, struct arena *,
                    void **message, struct frame_fds *, struct error *);
