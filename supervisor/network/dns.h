/* The little of DNS (RFC 1035) that it takes to answer one question with one address. Pure. */
#pragma once

#include <netinet/in.h>

#include "base/buffer.h"

#define DNS_MAX_MESSAGE 512
#define DNS_NAME_SIZE 254

#define DNS_TYPE_A 1
#define DNS_TYPE_AAAA 28

enum dns_status {
    DNS_NO_ERROR = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_SERVER_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
};

struct dns_question {
    char name[DNS_NAME_SIZE]; /* in lower case, printable, with no final dot; "" if it is unfit */
    uint16_t type;

    /* The header and the question as they came, which the answer repeats. */
    uint8_t message[DNS_MAX_MESSAGE];
    size_t size;
};

/* False if the message is no query, and deserves no answer. */
bool dns_parse(struct slice message, struct dns_question *);

/* Returns the answer's size. `address` may be NULL. */
size_t dns_answer(const struct dns_question *, enum dns_status, const struct in_addr *address,
                  uint8_t answer[DNS_MAX_MESSAGE]);
