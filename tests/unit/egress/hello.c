#include "egress/net/tls.h"
#include "tests/unit/unit.h"

/* What OpenSSL sends first. `protocols` is as ALPN spells them. */
static void
write_hello(struct buffer *output, const char *name, const char *protocols)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    char *data;

    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_tlsext_host_name(tls, name);
    SSL_set_alpn_protos(tls, (const uint8_t *)protocols, strlen(protocols));
    SSL_connect(tls);

    size_t size = (size_t)BIO_get_mem_data(SSL_get_wbio(tls), &data);
    buffer_append(output, data, size);
    SSL_free(tls);
    SSL_CTX_free(context);
}

static int
read_hello(const char *name, const char *protocols, struct hello *hello)
{
    cleanup_buffer struct buffer bytes = { 0 };
    struct error error;

    write_hello(&bytes, name, protocols);
    return tls_read_hello((struct slice){ bytes.data, bytes.size }, hello, &error);
}

TEST(a_hello_is_read_once_its_last_byte_is_there)
{
    cleanup_buffer struct buffer bytes = { 0 };
    struct hello hello;
    struct error error;

    write_hello(&bytes, "API.Example.com.", "\x02h2");
    for (size_t size = 1; size <= bytes.size; size++) {
        int result = tls_read_hello((struct slice){ bytes.data, size }, &hello, &error);

        CU_ASSERT_EQUAL(result, size == bytes.size);
    }
    ASSERT_TEXT(hello.name, "api.example.com");
}

TEST(a_hello_offers_http_or_another_protocol_or_nothing)
{
    struct hello hello;

    CU_ASSERT(read_hello("a.example.com", "\x04mqtt\x08http/1.1", &hello) == 1);
    CU_ASSERT(hello.offers_http && !hello.offers_others);
    CU_ASSERT(read_hello("a.example.com", "\x04x\x02h2", &hello) == 1);
    CU_ASSERT(!hello.offers_http && hello.offers_others);
    CU_ASSERT(read_hello(NULL, "", &hello) == 1);
    CU_ASSERT(!hello.offers_http && !hello.offers_others && hello.name[0] == '\0');
}

TEST(a_hello_whose_name_is_no_host_is_refused)
{
    cleanup_buffer struct buffer bytes = { 0 };
    struct hello hello;
    struct error error;

    CU_ASSERT(read_hello("a b.example.com", "", &hello) < 0);

    write_hello(&bytes, "a.example.com_.example.net", "");
    ((char *)memmem(bytes.data, bytes.size, "com_", 4))[3] = '\0';
    CU_ASSERT(tls_read_hello((struct slice){ bytes.data, bytes.size }, &hello, &error) < 0);
}
