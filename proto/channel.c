#include "proto/channel.h"

int
channel_queue(struct frame_stream *stream, const void *message, struct frame_fds *fds,
              struct error *error)
{
    uint8_t *payload = frame_queue(stream, protobuf_c_message_get_packed_size(message), fds, error);

    if (payload == NULL)
        return -1;
    protobuf_c_message_pack(message, payload);
    return 0;
}

int
channel_receive(struct frame_stream *stream, const ProtobufCMessageDescriptor *descriptor,
                struct arena *arena, void **message, struct frame_fds *fds, struct error *error)
{
    struct slice payload;
    int received = frame_receive(stream, &payload, fds, error);

    if (received <= 0)
        return received;

    *message = wire_unpack(descriptor, payload, arena, error);
    if (*message == NULL) {
        frame_fds_close(fds);
        return -1;
    }
    return 1;
}
