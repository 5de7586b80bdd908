#include "base/buffer.h"
#include "tests/unit/unit.h"

TEST(bytes_leave_a_buffer_in_the_order_that_they_came)
{
    cleanup_buffer struct buffer buffer = { 0 };
    size_t added = 0, taken = 0, wrong = 0;

    for (int round = 0; round < 2000; round++) {
        size_t size = unit_random(300);
        uint8_t *room = buffer_reserve(&buffer, size);

        for (size_t i = 0; i < size; i++)
            room[i] = added++ % 251;
        buffer_commit(&buffer, size);

        size = unit_random(buffer.size + 1);
        for (size_t i = 0; i < size; i++)
            wrong += buffer.data[i] != taken++ % 251;
        buffer_consume(&buffer, size);
    }
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT_EQUAL(buffer.size, added - taken);
    CU_ASSERT(buffer.capacity < added / 10);
}

TEST(a_cap_is_exact)
{
    cleanup_buffer struct buffer buffer = { 0 };

    CU_ASSERT(buffer_append_capped(&buffer, "abc", 3, 4));
    CU_ASSERT(!buffer_append_capped(&buffer, "de", 2, 4));
    CU_ASSERT(!buffer_append_capped(&buffer, "", SIZE_MAX, 4));
    CU_ASSERT(buffer_append_capped(&buffer, "d", 1, 4));
    CU_ASSERT(buffer_read(&buffer, -1, 4) < 0 && errno == ENOBUFS);
    ASSERT_TEXT(buffer_text(&buffer), "abcd");
}
