#include "cli/rpc/grpc.h"

#include "tests/unit/unit.h"

static struct slice
bytes_of(const char *text)
{
    return (struct slice){ (const uint8_t *)text, strlen(text) };
}

TEST(a_message_appears_with_its_last_byte)
{
    for (int round = 0; round < 50; round++) {
        cleanup_buffer struct buffer sent = { 0 };
        cleanup_buffer struct buffer input = { 0 };
        size_t size = unit_random(700);
        struct slice message = { 0 };
        struct error error;

        memset(grpc_append_message(&sent, size), round, size);
        for (size_t i = 0; i < sent.size; i++) {
            CU_ASSERT(grpc_peek_message(&input, &message, &error) == 0);
            buffer_append(&input, sent.data + i, 1);
        }
        CU_ASSERT_FATAL(grpc_peek_message(&input, &message, &error) == 1);
        CU_ASSERT(message.size == size && message.data == input.data + GRPC_PREFIX_SIZE);
    }
}

TEST(an_oversized_or_compressed_message_is_refused_by_its_prefix)
{
    cleanup_buffer struct buffer input = { 0 };
    struct slice message;
    struct error error;

    buffer_append(&input, (uint8_t[]){ 0, 4, 0, 0, 0 }, GRPC_PREFIX_SIZE);
    CU_ASSERT(grpc_peek_message(&input, &message, &error) == 0);

    input.data[4] = 1;
    CU_ASSERT(grpc_peek_message(&input, &message, &error) < 0);
    ASSERT_CONTAINS(error.message, "64 MiB");

    input.data[0] = 1;
    CU_ASSERT(grpc_peek_message(&input, &message, &error) < 0);
    ASSERT_CONTAINS(error.message, "compressed");
}

TEST(a_garbled_status_is_never_success)
{
    static const char *const values[] = { "", "17", "-0", "0 ", "4294967296", "OK" };

    CU_ASSERT(grpc_decode_status(bytes_of("0")) == ERROR_NONE);
    CU_ASSERT(grpc_decode_status(bytes_of("16")) == ERROR_UNAUTHENTICATED);
    for (size_t i = 0; i < COUNT(values); i++)
        CU_ASSERT(grpc_decode_status(bytes_of(values[i])) == ERROR_UNKNOWN);
}

TEST(a_status_message_is_decoded_and_broken_escapes_stay)
{
    char text[32];

    grpc_decode_message(text, sizeof text, bytes_of("caf%C3%a9 100%25%0A%zz%00%4"));
    ASSERT_TEXT(text, "café 100%\n%zz%00%4");
    grpc_decode_message(text, 3, bytes_of("%41bc"));
    ASSERT_TEXT(text, "Ab");
}
