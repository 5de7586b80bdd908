/* Libraries: egress */
#include <assert.h>

#include "tests/unit/egress/transcript.h"

/* A few seconds of fuzzing would not find these. */
static const char *const openings[] = {
    "",
    "POST / HTTP/1.1\r\n",
    "POST / HTTP/1.1\r\nConnection: ",
    "POST / HTTP/1.1\r\nContent-Length: ",
    "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
    "HTTP/1.1 ",
    "HTTP/1.1 200 OK\r\n",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
};

/* How the bytes are cut changes nothing, and what is written reads back as it was understood. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;

    const char *opening = openings[data[0] % COUNT(openings)];
    enum http1_kind kind = opening[0] == 'H' ? HTTP1_RESPONSE : HTTP1_REQUEST;
    CLEANUP(transcript_free) struct transcript whole = { .kind = kind };
    CLEANUP(transcript_free) struct transcript cut = whole;
    CLEANUP(transcript_free) struct transcript again = whole;
    cleanup_buffer struct buffer text = { 0 };

    buffer_append_text(&text, opening);
    buffer_append(&text, data + 1, size - 1);
    transcript_take(&whole, text.data, text.size, text.size);
    transcript_take(&cut, text.data, text.size, 1 + data[0] / COUNT(openings));
    assert(transcripts_agree(&whole, &cut));

    /* Writing adds a field or two, which may be too many. */
    whole.failed = false;
    transcript_take(&again, whole.output.data, whole.output.size, KIB);
    assert(transcripts_agree(&whole, &again) || strstr(again.error.message, "256 headers"));
    return 0;
}
