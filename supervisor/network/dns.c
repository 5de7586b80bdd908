#include "supervisor/network/dns.h"

#include <ctype.h>
#include <string.h>

#define HEADER_SIZE 12
#define TYPE_AND_CLASS_SIZE 4
#define MAX_LABEL 63
#define CLASS_INTERNET 1

/* In the header's third and fourth bytes. */
#define FLAG_RESPONSE 0x80
#define MASK_OPCODE 0x78
#define FLAG_AUTHORITATIVE 0x04
#define FLAG_RECURSION_DESIRED 0x01
#define FLAG_RECURSION_AVAILABLE 0x80

/* Short, so that a client which keeps answers soon notices a change of policy. */
#define TTL_SECONDS 10

static uint16_t
read_16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

/* Returns where the name ends, or 0. A query's only name has nothing to be compressed against. */
static size_t
read_name(struct slice message, char name[DNS_NAME_SIZE])
{
    size_t at = HEADER_SIZE, length = 0;

    while (at < message.size && message.data[at] != 0) {
        size_t label = message.data[at++];

        if (length > 0)
            name[length++] = '.';
        if (label > MAX_LABEL || label > message.size - at || length + label >= DNS_NAME_SIZE)
            return 0;

        for (; label > 0; label--) {
            uint8_t byte = message.data[at++];

            if (byte <= ' ' || byte > '~' || byte == '.')
                return 0;
            name[length++] = (char)tolower(byte);
        }
    }

    name[length] = '\0';
    return length > 0 && at < message.size ? at + 1 : 0;
}

bool
dns_parse(struct slice message, struct dns_question *question)
{
    if (message.size < HEADER_SIZE || (message.data[2] & (FLAG_RESPONSE | MASK_OPCODE)) != 0)
        return false;

    size_t end = read_16(message.data + 4) == 1 ? read_name(message, question->name) : 0;
    if (end > 0 && message.size - end >= TYPE_AND_CLASS_SIZE &&
        read_16(message.data + end + 2) == CLASS_INTERNET) {
        question->type = read_16(message.data + end);
        question->size = end + TYPE_AND_CLASS_SIZE;
    } else {
        *question = (struct dns_question){ .size = HEADER_SIZE };
    }

    memcpy(question->message, message.data, question->size);
    return true;
}

size_t
dns_answer(const struct dns_question *question, enum dns_status status,
           const struct in_addr *address, uint8_t answer[DNS_MAX_MESSAGE])
{
    /* A pointer to the question's name, then the type, class, lifetime and size of the address. */
    static const uint8_t record[] = {
        0xc0, HEADER_SIZE, 0, DNS_TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, TTL_SECONDS, 0, 4,
    };
    size_t size = question->size;

    memcpy(answer, question->message, size);
    answer[2] = FLAG_RESPONSE | FLAG_AUTHORITATIVE | (answer[2] & FLAG_RECURSION_DESIRED);
    answer[3] = FLAG_RECURSION_AVAILABLE | status;

    /* The counts of questions, answers, authorities and additions. */
    memset(answer + 4, 0, HEADER_SIZE - 4);
    answer[5] = size > HEADER_SIZE;
    answer[7] = address != NULL;
    if (address == NULL)
        return size;

    memcpy(answer + size, record, sizeof(record));
    memcpy(answer + size + sizeof(record), address, sizeof(*address));
    return size + sizeof(record) + sizeof(*address);
}
