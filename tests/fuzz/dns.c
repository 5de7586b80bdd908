/* Libraries: supervisor */
#include "supervisor/network/dns.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"

/* Any query gets an answer that fits, and a name that is safe to send up the link. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct in_addr address = { 0 };
    struct dns_question question;
    uint8_t answer[DNS_MAX_MESSAGE];

    if (!dns_parse((struct slice){ data, size }, &question))
        return 0;

    size_t length = strnlen(question.name, sizeof(question.name));
    assert(length < sizeof(question.name) && text_is_utf8(question.name, length));

    size_t answer_size = dns_answer(&question, DNS_NO_ERROR, &address, answer);
    assert(answer_size <= sizeof(answer) && memcmp(answer, data, 2) == 0);
    assert(!dns_parse((struct slice){ answer, answer_size }, &question));
    return 0;
}
