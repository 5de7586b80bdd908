#include "base/base64.h"

#include "tests/unit/unit.h"

TEST(base64_is_padded_and_has_two_alphabets)
{
    cleanup_buffer struct buffer digits = { 0 };

    base64_encode(&digits, "\xfb\xff", 2, BASE64_STANDARD);
    base64_encode(&digits, "\xfb\xff\xfe!", 4, BASE64_URL);
    ASSERT_TEXT(buffer_text(&digits), "+/8=-__-IQ==");
}

TEST(what_is_not_base64_is_refused)
{
    cleanup_buffer struct buffer bytes = { 0 };

    CU_ASSERT_FALSE(base64_decode(&bytes, "a:b"));
    CU_ASSERT_FALSE(base64_decode(&bytes, "QUJDR"));
    CU_ASSERT_FALSE(base64_decode(&bytes, "QQ==QQ=="));
}

TEST(any_bytes_come_back_from_base64)
{
    for (size_t size = 0; size < 64; size++) {
        cleanup_buffer struct buffer digits = { 0 };
        cleanup_buffer struct buffer bytes = { 0 };
        uint8_t data[64];

        for (size_t i = 0; i < size; i++)
            data[i] = (uint8_t)unit_random(256);
        base64_encode(&digits, data, size, size % 2 == 0 ? BASE64_URL : BASE64_STANDARD);

        CU_ASSERT(base64_decode(&bytes, buffer_text(&digits)));
        CU_ASSERT(bytes.size == size && memcmp(buffer_text(&bytes), data, size) == 0);
    }
}
