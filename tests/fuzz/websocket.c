/* Libraries: http */
#include "http/websocket.h"

#include <assert.h>
#include <string.h>

/* Writes held messages again, as the proxy does. Returns whether all was well formed. */
static bool
relay(struct slice bytes, size_t piece, size_t limit, struct buffer *output)
{
    struct websocket_reader reader = { .limit = limit };
    cleanup_buffer struct buffer input = { 0 };
    enum websocket_event event = WEBSOCKET_DRAINED;
    struct error error;

    for (size_t at = 0; at < bytes.size && event == WEBSOCKET_DRAINED; at += piece) {
        buffer_append(&input, bytes.data + at, MIN(piece, bytes.size - at));
        do {
            event = websocket_read(&reader, &input, output, &error);
            assert(reader.message.size <= limit);
            if (event == WEBSOCKET_HELD)
                websocket_write(&reader, output, reader.kind,
                                (struct slice){ reader.message.data, reader.message.size });
        } while (event == WEBSOCKET_BEGUN || event == WEBSOCKET_HELD);
    }

    if (event != WEBSOCKET_DRAINED)
        websocket_write_close(&reader, output, 1008, "no");
    buffer_free(&reader.message);
    return event == WEBSOCKET_DRAINED;
}

static bool
same(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

/* How the bytes are cut changes nothing, and what goes on is well formed even after a refusal. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t limit = 0; size > 0 && limit <= 300; limit += 300) {
        cleanup_buffer struct buffer at_once = { 0 };
        cleanup_buffer struct buffer by_bytes = { 0 };
        cleanup_buffer struct buffer again = { 0 };

        bool good = relay((struct slice){ data, size }, size, limit, &at_once);
        assert(relay((struct slice){ data, size }, 1, limit, &by_bytes) == good);
        assert(same(&at_once, &by_bytes));

        assert(relay((struct slice){ at_once.data, at_once.size }, 7, 0, &again));
        assert(same(&at_once, &again));
    }
    return 0;
}
