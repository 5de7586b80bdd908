#include "http/websocket.h"

#include "tests/unit/unit.h"

static const struct websocket_reader masking = { .mask = { 1, 2, 3, 4 } };

static void
add_frame(struct buffer *frames, unsigned opcode, bool final, struct slice payload)
{
    size_t start = frames->size;

    websocket_write(&masking, frames, opcode, payload);
    if (!final)
        frames->data[start] &= 0x7f;
}

/* Feeds the frames in pieces, and writes each held message again. Returns the last event. */
static enum websocket_event
relay(struct slice frames, size_t limit, struct buffer *output, struct error *error)
{
    struct websocket_reader reader = { .limit = limit };
    cleanup_buffer struct buffer input = { 0 };
    enum websocket_event event = WEBSOCKET_DRAINED;

    for (size_t at = 0, size; at < frames.size && event == WEBSOCKET_DRAINED; at += size) {
        size = 1 + unit_random(unit_random(2) ? 3 : 9000);
        size = MIN(size, frames.size - at);
        buffer_append(&input, frames.data + at, size);

        do {
            event = websocket_read(&reader, &input, output, error);
            if (event == WEBSOCKET_HELD)
                websocket_write(&reader, output, reader.kind,
                                (struct slice){ reader.message.data, reader.message.size });
        } while (event == WEBSOCKET_BEGUN || event == WEBSOCKET_HELD);
    }
    buffer_free(&reader.message);
    return event;
}

static void
assert_relays(const struct buffer *frames, size_t limit, const struct buffer *expected)
{
    cleanup_buffer struct buffer output = { 0 };
    struct error error;

    CU_ASSERT_EQUAL(relay((struct slice){ frames->data, frames->size }, limit, &output, &error),
                    WEBSOCKET_DRAINED);
    CU_ASSERT(output.size == expected->size &&
              memcmp(output.data, expected->data, output.size) == 0);
}

TEST(a_message_in_pieces_passes_as_it_is_or_is_held_whole)
{
    static const size_t sizes[] = { 0, 1, 125, 126, 65535, 65536, 70000 };
    static uint8_t bytes[70000];

    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)unit_random(256);

    for (size_t i = 0; i < 10 * COUNT(sizes); i++) {
        cleanup_buffer struct buffer pieces = { 0 };
        cleanup_buffer struct buffer whole = { 0 };
        size_t size = sizes[i % COUNT(sizes)], cut = unit_random(size + 1);

        add_frame(&pieces, WEBSOCKET_TEXT, false, (struct slice){ bytes, cut });
        add_frame(&pieces, WEBSOCKET_PING, true, (struct slice){ bytes, 5 });
        add_frame(&pieces, WEBSOCKET_CONTINUATION, true, (struct slice){ bytes + cut, size - cut });
        add_frame(&whole, WEBSOCKET_PING, true, (struct slice){ bytes, 5 });
        add_frame(&whole, WEBSOCKET_TEXT, true, (struct slice){ bytes, size });

        assert_relays(&pieces, 0, &pieces);
        assert_relays(&pieces, sizeof(bytes), &whole);
    }
}

#define BYTES(text)                               \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }

TEST(nothing_of_a_bad_frame_goes_on)
{
    static const struct {
        struct slice bytes;
        const char *why;
    } frames[] = {
        { BYTES("\xc1\x80mask"), "compressed" },
        { BYTES("\x81\x00"), "no mask" },
        { BYTES("\x83\x80mask"), "unknown kind" },
        { BYTES("\x80\x80mask"), "out of order" },
        { BYTES("\x01\x80mask\x81\x80mask"), "out of order" },
        { BYTES("\x09\x80mask"), "in pieces" },
        { BYTES("\x89\xfe\x01\x00mask"), "is long" },
        { BYTES("\x81\xfe\x00\x01mask."), "badly written" },
        { BYTES("\x81\xff\x80\0\0\0\0\0\0\0mask"), "badly written" },
    };
    cleanup_buffer struct buffer output = { 0 };
    struct error error;

    for (size_t i = 0; i < COUNT(frames); i++) {
        CU_ASSERT_EQUAL(relay(frames[i].bytes, 9, &output, &error), WEBSOCKET_MALFORMED);
        ASSERT_CONTAINS(error.message, frames[i].why);
    }
    CU_ASSERT_EQUAL(relay((struct slice)BYTES("\x01\x82mask..\x80\x82mask"), 3, &output, &error),
                    WEBSOCKET_TOO_LARGE);
    CU_ASSERT_EQUAL(output.size, 0);
}
