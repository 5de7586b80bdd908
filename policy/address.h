/* IP addresses, ranges of them, and how far a sandbox may be trusted with each. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define ADDRESS_TEXT_SIZE INET6_ADDRSTRLEN

/* IPv4 is held in its mapped form, ::ffff:a.b.c.d. */
struct address {
    uint8_t bytes[16];
};

struct address_range {
    struct address first;
    unsigned prefix; /* in bits, of 128 */
};

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,   /* RFC 1918, unique local, and other ranges that the internet lacks */
    ADDRESS_FORBIDDEN, /* loopback, link-local, unspecified, multicast, clouds' metadata */
};

/* Four decimal numbers, or IPv6 without brackets or zone. Anything else is false. */
bool address_parse(const char *text, struct address *);

/* False unless the family is AF_INET or AF_INET6. */
bool address_from_socket(const struct sockaddr *, struct address *);

void address_format(const struct address *, char text[ADDRESS_TEXT_SIZE]);

/* IPv4 inside IPv6 (mapped, compatible, translated, NAT64, 6to4, Teredo) counts as that IPv4. */
enum address_class address_classify(const struct address *);

/* CIDR notation, or one address. */
int address_range_parse(const char *text, struct address_range *, struct error *);

/* Whether the range holds the address, or the IPv4 inside it. */
bool address_range_contains(const struct address_range *, const struct address *);

/* Whether the range reaches into loopback, link-local or unspecified addresses. */
bool address_range_is_forbidden(const struct address_range *);
