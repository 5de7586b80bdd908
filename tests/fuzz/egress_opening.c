/* Libraries: egress */
#include <assert.h>
#include <string.h>

#include "egress/net/tls.h"
#include "http/guess.h"

static void
append_size(struct buffer *buffer, size_t size)
{
    buffer_append(buffer, (uint8_t[]){ (uint8_t)(size >> 8), (uint8_t)size }, 2);
}

/* A ClientHello with one extension, for what lies behind OpenSSL's checks of the rest. */
static void
write_hello(struct buffer *hello, unsigned extension, struct slice content)
{
    static const uint8_t start[41] = { 3, 3, [36] = 2, 0x13, 1, 1, 0 };
    size_t size = sizeof(start) + 6 + content.size;

    buffer_append(hello, "\x16\x03\x01", 3);
    append_size(hello, size + 4);
    append_size(hello, SSL3_MT_CLIENT_HELLO << 8);
    append_size(hello, size);
    buffer_append(hello, start, sizeof(start));
    append_size(hello, content.size + 4);
    append_size(hello, extension);
    append_size(hello, content.size);
    buffer_append(hello, content.data, content.size);
}

/* Returns what tls_read_hello does. */
static int
try_hello(struct slice bytes)
{
    struct hello hello;
    struct error error;
    int result = tls_read_hello(bytes, &hello, &error);

    assert(result <= 0 || strpbrk(hello.name, " \r\n/") == NULL);
    return result;
}

static int
try_extension(unsigned extension, struct slice content)
{
    cleanup_buffer struct buffer hello = { 0 };

    write_hello(&hello, extension, content);
    return try_hello((struct slice){ hello.data, hello.size });
}

/* A client's first bytes. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = { data, MIN(size, 8 * KIB) };
    enum http_guess early = http_guess((struct slice){ data, bytes.size / 2 });

    assert(early == HTTP_GUESS_UNSURE || early == http_guess(bytes));
    (void)try_hello(bytes);
    (void)try_extension(TLSEXT_TYPE_server_name, bytes);
    assert(try_extension(TLSEXT_TYPE_application_layer_protocol_negotiation, bytes) == 1);
    return 0;
}
