#include "supervisor/network/dns.h"

#include "tests/unit/unit.h"

#define HEADER "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"
#define A_RECORD "\x00\x00\x01\x00\x01"
#define BYTES(text) ((struct slice){ (const uint8_t *)(text), sizeof(text) - 1 })

TEST(an_answer_repeats_the_question_as_it_was_spelt)
{
    static const char expected[] = "\x12\x34\x85\x80\x00\x01\x00\x01\x00\x00\x00\x00"
                                   "\3Www\4Test" A_RECORD "\xc0\x0c\x00\x01\x00\x01"
                                   "\x00\x00\x00\x0a\x00\x04\xc6\x13\x00\x01";
    const struct in_addr address = { htonl(0xc6130001) };
    struct dns_question question;
    uint8_t answer[DNS_MAX_MESSAGE];

    CU_ASSERT_FATAL(dns_parse(BYTES(HEADER "\3Www\4Test" A_RECORD "options"), &question));
    ASSERT_TEXT(question.name, "www.test");
    CU_ASSERT(question.type == DNS_TYPE_A);

    CU_ASSERT(dns_answer(&question, DNS_NO_ERROR, &address, answer) == sizeof(expected) - 1);
    CU_ASSERT(memcmp(answer, expected, sizeof(expected) - 1) == 0);
}

TEST(a_name_that_could_be_misread_is_unfit)
{
    const struct slice queries[] = {
        BYTES(HEADER "\6in.one\4test" A_RECORD), BYTES(HEADER "\3x\0y\4test" A_RECORD),
        BYTES(HEADER "\xc0\x0c" A_RECORD),       BYTES(HEADER A_RECORD),
        BYTES(HEADER "\4test\0\0\1\0"),          BYTES(HEADER "\7test"),
    };
    struct dns_question question;

    for (size_t i = 0; i < COUNT(queries); i++)
        CU_ASSERT(dns_parse(queries[i], &question) && question.name[0] == '\0');
}

TEST(names_are_read_up_to_253_bytes)
{
    for (int round = 0; round < 2000; round++) {
        cleanup_buffer struct buffer query = { 0 };
        cleanup_buffer struct buffer name = { 0 };
        struct dns_question question;

        buffer_append(&query, HEADER, sizeof(HEADER) - 1);
        for (uint64_t labels = 1 + unit_random(10); labels > 0; labels--) {
            int length = 1 + (int)unit_random(63);

            buffer_printf(&query, "%c%0*d", length, length, 0);
            buffer_printf(&name, "%0*d%s", length, 0, labels > 1 ? "." : "");
        }
        buffer_append(&query, A_RECORD, sizeof(A_RECORD) - 1);

        CU_ASSERT(dns_parse((struct slice){ query.data, query.size }, &question));
        ASSERT_TEXT(question.name, name.size <= 253 ? buffer_text(&name) : "");
    }
}
