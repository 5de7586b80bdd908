#include "policy/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/number.h"

#define MAPPED_PREFIX 96

/* clang-format off */
#define IPV4(a, b, c, d, bits) { { { [10] = 0xff, 0xff, a, b, c, d } }, MAPPED_PREFIX + (bits) }
#define IPV6(bits, ...) { { { __VA_ARGS__ } }, bits }
/* clang-format on */

static const struct address_range all_ipv4 = IPV4(0, 0, 0, 0, 0);

/* The machine itself and its link. */
static const struct address_range local_ranges[] = {
    IPV4(0, 0, 0, 0, 8),      IPV4(127, 0, 0, 0, 8),
    IPV4(169, 254, 0, 0, 16), IPV6(127, 0), /* :: and ::1 */
    IPV6(10, 0xfe, 0x80),
};

/* As forbidden as those, but an allowed range may span them. */
static const struct address_range other_forbidden_ranges[] = {
    IPV4(224, 0, 0, 0, 4),                                /* multicast */
    IPV6(8, 0xff),                                        /* multicast */
    IPV4(100, 100, 100, 200, 32),                         /* Alibaba Cloud's metadata */
    IPV6(128, 0xfd, 0x00, 0x0e, 0xc2, [14] = 0x02, 0x54), /* AWS's metadata */
};

static const struct address_range private_ranges[] = {
    IPV4(10, 0, 0, 0, 8),
    IPV4(172, 16, 0, 0, 12),
    IPV4(192, 168, 0, 0, 16),
    IPV4(100, 64, 0, 0, 10),                      /* carriers' NAT */
    IPV4(192, 0, 0, 0, 24),                       /* protocol assignments */
    IPV4(192, 0, 2, 0, 24),                       /* documentation */
    IPV4(198, 51, 100, 0, 24),                    /* documentation */
    IPV4(203, 0, 113, 0, 24),                     /* documentation */
    IPV4(198, 18, 0, 0, 15),                      /* benchmarks */
    IPV4(240, 0, 0, 0, 4),                        /* reserved, and broadcast */
    IPV6(7, 0xfc),                                /* unique local */
    IPV6(10, 0xfe, 0xc0),                         /* site-local */
    IPV6(32, 0x20, 0x01, 0x0d, 0xb8),             /* documentation */
    IPV6(48, 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01), /* a site's own NAT64 */
};

static const struct embedding {
    struct address_range range;
    size_t offset; /* of the IPv4 address */
    uint8_t flip;
} embeddings[] = {
    { IPV6(96, 0), 12, 0 },                                  /* compatible, with :: and ::1 */
    { IPV6(96, [8] = 0xff, 0xff), 12, 0 },                   /* translated */
    { IPV6(96, 0x00, 0x64, 0xff, 0x9b), 12, 0 },             /* NAT64 */
    { IPV6(96, 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01), 12, 0 }, /* a site's own NAT64 */
    { IPV6(16, 0x20, 0x02), 2, 0 },                          /* 6to4 */
    { IPV6(32, 0x20, 0x01), 12, 0xff },                      /* Teredo */
};

static bool
share_prefix(const struct address *a, const struct address *b, unsigned bits)
{
    size_t whole = bits / 8;

    if (memcmp(a->bytes, b->bytes, whole) != 0)
        return false;
    return bits % 8 == 0 || (a->bytes[whole] ^ b->bytes[whole]) >> (8 - bits % 8) == 0;
}

static bool
within(const struct address_range *range, const struct address *address)
{
    return share_prefix(&range->first, address, range->prefix);
}

static bool
within_any(const struct address_range *ranges, size_t count, const struct address *address)
{
    for (size_t i = 0; i < count; i++) {
        if (within(&ranges[i], address))
            return true;
    }
    return false;
}

/* The IPv4 address inside, or else the address itself. */
static struct address
innermost(const struct address *address)
{
    for (size_t i = 0; i < COUNT(embeddings); i++) {
        struct address inner = all_ipv4.first;

        if (!within(&embeddings[i].range, address))
            continue;

        for (size_t j = 0; j < 4; j++)
            inner.bytes[12 + j] = address->bytes[embeddings[i].offset + j] ^ embeddings[i].flip;
        return inner;
    }
    return *address;
}

bool
address_parse(const char *text, struct address *address)
{
    struct address parsed = all_ipv4.first;

    if (inet_pton(AF_INET, text, parsed.bytes + 12) != 1 &&
        inet_pton(AF_INET6, text, parsed.bytes) != 1)
        return false;

    *address = parsed;
    return true;
}

bool
address_from_socket(const struct sockaddr *socket, struct address *address)
{
    if (socket->sa_family == AF_INET) {
        *address = all_ipv4.first;
        memcpy(address->bytes + 12, &((const struct sockaddr_in *)socket)->sin_addr, 4);
        return true;
    }
    if (socket->sa_family == AF_INET6) {
        memcpy(address->bytes, &((const struct sockaddr_in6 *)socket)->sin6_addr, 16);
        return true;
    }
    return false;
}

void
address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
    if (within(&all_ipv4, address))
        inet_ntop(AF_INET, address->bytes + 12, text, ADDRESS_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_SIZE);
}

enum address_class
address_classify(const struct address *address)
{
    struct address inner = innermost(address);

    if (within_any(local_ranges, COUNT(local_ranges), &inner) ||
        within_any(other_forbidden_ranges, COUNT(other_forbidden_ranges), &inner))
        return ADDRESS_FORBIDDEN;
    if (within_any(private_ranges, COUNT(private_ranges), &inner))
        return ADDRESS_PRIVATE;
    return ADDRESS_PUBLIC;
}

int
address_range_parse(const char *text, struct address_range *range, struct error *error)
{
    const char *slash = strchrnul(text, '/');
    size_t length = (size_t)(slash - text);
    char first_text[ADDRESS_TEXT_SIZE] = "";
    struct address first;

    if (length < sizeof(first_text))
        memcpy(first_text, text, length);
    if (!address_parse(first_text, &first))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "\"%s\" is neither an IP address nor a range such as 10.0.5.0/24", text);

    unsigned width = strchr(first_text, ':') != NULL ? 128 : 32;
    uint64_t bits = width;
    if (*slash == '/' && number_parse(slash + 1, 0, width, &bits, error) < 0)
        return error_wrap(error, "the prefix length of %s", text);

    *range = (struct address_range){ first, 128 - width + (unsigned)bits };
    return 0;
}

bool
address_range_contains(const struct address_range *range, const struct address *address)
{
    struct address inner = innermost(address);

    return within(range, address) || within(range, &inner);
}

bool
address_range_is_forbidden(const struct address_range *range)
{
    for (size_t i = 0; i < COUNT(local_ranges); i++) {
        const struct address_range *local = &local_ranges[i];

        if (share_prefix(&range->first, &local->first, MIN(range->prefix, local->prefix)))
            return true;
    }
    return false;
}
