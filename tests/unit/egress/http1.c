#include "http/guess.h"
#include "tests/unit/egress/transcript.h"
#include "tests/unit/unit.h"

#define POST "POST / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

static const struct sample {
    enum http1_kind kind;
    const char *text;
    const char *rewritten;
} samples[] = {
    { HTTP1_REQUEST, "\r\nGET /a?b HTTP/1.1\r\nA:  b c \t\r\nhost: h\r\nEmpty:\r\n\r\n",
      "GET /a?b HTTP/1.1\r\nHost: h\r\nA: b c\r\nEmpty: \r\n\r\n" },
    { HTTP1_REQUEST, POST "content-length: 2\r\n\r\nab\r\n" POST "\r\n",
      POST "Content-Length: 2\r\n\r\nab" POST "\r\n" },
    { HTTP1_REQUEST, POST CHUNKED "01;x=y\r\na\r\nA\r\n0123456789\r\n0\r\nT: 1\r\nHost: h\r\n\r\n",
      POST CHUNKED "b\r\na0123456789\r\n0\r\nT: 1\r\n\r\n" },
    { HTTP1_REQUEST, POST "Connection: a, content-length\r\nA: 1\r\nContent-Length: 1\r\n\r\nb",
      POST "Content-Length: 1\r\n\r\nb" },
    { HTTP1_REQUEST, "POST / HTTP/1.0\r\nUpgrade: h2c\r\n\r\n", POST "Connection: close\r\n\r\n" },
    { HTTP1_REQUEST, "POST / HTTP/1.0\r\nClose: a\r\n\r\n", POST "Connection: close\r\n\r\n" },
    { HTTP1_RESPONSE, "HTTP/1.1 200 OK\nA: b\n\nto the end", OK "A: b\r\n\r\nto the end" },
    { HTTP1_RESPONSE, "HTTP/1.1 304\r\nContent-Length: 5\r\n\r\n" OK CHUNKED "0\r\n\r\n",
      "HTTP/1.1 304 \r\nContent-Length: 5\r\n\r\n" OK CHUNKED "0\r\n\r\n" },
};

/* What is written of it, or else the error. */
static const char *
reading(enum http1_kind kind, const char *text, size_t piece)
{
    static struct transcript transcript;

    transcript_free(&transcript);
    transcript = (struct transcript){ .kind = kind };
    transcript_take(&transcript, text, strlen(text), piece);
    return transcript.failed ? transcript.error.message : buffer_text(&transcript.output);
}

static const char *
request_repeating(const char *start, const char *part, size_t count, const char *end)
{
    cleanup_buffer struct buffer text = { 0 };

    buffer_append_text(&text, start);
    for (size_t i = 0; i < count; i++)
        buffer_append_text(&text, part);
    buffer_append_text(&text, end);
    return reading(HTTP1_REQUEST, buffer_text(&text), 1000);
}

TEST(messages_are_written_afresh_however_their_bytes_are_cut)
{
    for (size_t i = 0; i < COUNT(samples); i++) {
        for (size_t piece = 1; piece <= strlen(samples[i].text); piece++)
            ASSERT_TEXT(reading(samples[i].kind, samples[i].text, piece), samples[i].rewritten);
    }
}

TEST(what_two_readers_might_take_differently_is_refused)
{
    static const char *const cases[][2] = {
        { POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", "two Content-Length" },
        { POST "Content-Length: +1\r\n\r\n", "not a number" },
        { POST "Content-Length: 1, 1\r\n\r\n", "not a number" },
        { POST "Content-Length: 9223372036854775808\r\n\r\n", "not a number" },
        { POST "Content-Length: 0\r\n" CHUNKED, "both" },
        { POST "Transfer-Encoding: chunked\r\n" CHUNKED, "once" },
        { POST "Transfer-Encoding: identity\r\n\r\n", "can only be" },
        { "POST / HTTP/1.0\r\n" CHUNKED, "HTTP/1.0" },
        { POST "Host: a\r\nHost: a\r\n\r\n", "two Host" },
        { POST "A: b\r\n c\r\n\r\n", "on one line" },
        { POST ": b\r\n\r\n", "a name" },
        { POST "A: b\rC: d\r\n\r\n", "control character" },
        { POST "A: b\n\n", "carriage return" },
        { "GET  / HTTP/1.1\r\n\r\n", "first line" },
        { "GET / a HTTP/1.1\r\n\r\n", "first line" },
        { "GET / HTTP/1.2\r\n\r\n", "first line" },
        { " GET / HTTP/1.1\r\n\r\n", "method" },
        { POST CHUNKED "0x1\r\n", "its size" },
        { POST CHUNKED "-1\r\n", "its size" },
        { POST CHUNKED "1\na", "its size" },
        { POST CHUNKED "1;a\rb\r\n", "its size" },
        { POST CHUNKED "10000000000000001\r\n", "its size" },
        { POST CHUNKED "1\r\na\n0", "longer than its size" },
        { POST CHUNKED "0\r\nGET / HTTP/1.1\r\n\r\n", "a name" },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        ASSERT_CONTAINS(reading(HTTP1_REQUEST, cases[i][0], 1), cases[i][1]);
        ASSERT_CONTAINS(reading(HTTP1_REQUEST, cases[i][0], KIB), cases[i][1]);
    }
    ASSERT_CONTAINS(reading(HTTP1_RESPONSE, "HTTP/1.1 099 No\r\n\r\n", 1), "a status");
    ASSERT_CONTAINS(reading(HTTP1_RESPONSE, "HTTP/1.1 2000\r\n\r\n", 1), "a status");
}

TEST(each_limit_lets_its_last_through_and_no_more)
{
    size_t room = HEAD_MAX_SIZE - strlen(POST "A: \r\n\r\n");

    ASSERT_CONTAINS(request_repeating(POST "A: ", "a", room, "\r\n\r\n"), POST);
    ASSERT_CONTAINS(request_repeating(POST "A: ", "a", room + 1, "\r\n\r\n"), "128 KiB");
    ASSERT_CONTAINS(request_repeating(POST, "A: b\r\n", 256, "\r\n"), POST);
    ASSERT_CONTAINS(request_repeating(POST, "A: b\r\n", 257, "\r\n"), "256 headers");
    ASSERT_CONTAINS(request_repeating("", "M", 32, " / HTTP/1.1\r\n\r\n"), "M / HTTP/1.1");
    ASSERT_CONTAINS(request_repeating("", "M", 33, " / HTTP/1.1\r\n\r\n"), "method");
    ASSERT_CONTAINS(request_repeating(POST "Connection: ", "a,", 16, "\r\n\r\n"), POST);
    ASSERT_CONTAINS(request_repeating(POST "Connection: ", "a,", 17, "\r\n\r\n"), "16 options");
    ASSERT_CONTAINS(request_repeating(POST CHUNKED "0;", "a", 1020, "\r\n\r\n"), POST);
    ASSERT_CONTAINS(request_repeating(POST CHUNKED "0;", "a", 1021, "\r\n\r\n"), "too long");
}

TEST(small_chunks_pass_unless_they_are_mostly_framing)
{
    ASSERT_CONTAINS(request_repeating(POST CHUNKED, "2\r\nab\r\n", 50000, "0\r\n\r\n"), POST);
    ASSERT_CONTAINS(request_repeating(POST CHUNKED, "1\r\na\r\n", 8000, "0\r\n\r\n"), POST);
    ASSERT_CONTAINS(request_repeating(POST CHUNKED, "1\r\na\r\n", 9000, ""), "thousands");
}

static void
damage(struct buffer *text, const char *original)
{
    static const char likely[] = "\r\n\r\n :;,01aA\t";

    buffer_append_text(text, original);
    for (size_t left = 1 + unit_random(3); left > 0; left--)
        text->data[unit_random(text->size)] = (uint8_t)likely[unit_random(sizeof(likely))];
}

TEST(a_damaged_message_reads_the_same_in_any_pieces_and_again_once_rewritten)
{
    size_t n_failed = 0, rounds = 20000;

    for (size_t round = 0; round < rounds; round++) {
        const struct sample *sample = &samples[unit_random(COUNT(samples))];
        CLEANUP(transcript_free) struct transcript whole = { .kind = sample->kind };
        CLEANUP(transcript_free) struct transcript cut = whole;
        CLEANUP(transcript_free) struct transcript again = whole;
        cleanup_buffer struct buffer text = { 0 };

        damage(&text, sample->text);
        transcript_take(&whole, text.data, text.size, text.size);
        transcript_take(&cut, text.data, text.size, 1 + unit_random(9));
        CU_ASSERT_FATAL(transcripts_agree(&whole, &cut));

        n_failed += whole.failed;
        whole.failed = false;
        transcript_take(&again, whole.output.data, whole.output.size, KIB);
        CU_ASSERT_FATAL(transcripts_agree(&whole, &again));
    }
    CU_ASSERT(n_failed > rounds / 20 && n_failed < rounds - rounds / 20);
}

TEST(a_guess_is_unsure_until_it_is_right)
{
    static const struct {
        const char *text;
        enum http_guess guess;
    } cases[] = {
        { "GET / HTTP/1.1\r\n", HTTP_GUESS_VERSION_1 },
        { "M-SEARCH * HTTP/1.0\n", HTTP_GUESS_VERSION_1 },
        { "PRI * HTTP/2.0\r\n\r\nSM", HTTP_GUESS_VERSION_2 },
        { "SSH-2.0-OpenSSH", HTTP_GUESS_OTHER },
        { "EHLO example.com\r\n", HTTP_GUESS_OTHER },
        { "PING\r\n", HTTP_GUESS_OTHER },
        { "\x10\x0c", HTTP_GUESS_OTHER },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct slice bytes = { (const uint8_t *)cases[i].text, strlen(cases[i].text) };

        CU_ASSERT_EQUAL(http_guess(bytes), cases[i].guess);
        while (bytes.size-- > 0)
            CU_ASSERT(http_guess(bytes) == cases[i].guess ||
                      http_guess(bytes) == HTTP_GUESS_UNSURE);
    }
}
