#include "tests/unit/policy/fixture.h"

static struct address
address_of(const char *text)
{
    struct address address;

    CU_ASSERT_FATAL(address_parse(text, &address));
    return address;
}

static const char *
class_of(const char *text)
{
    static const char *const names[] = { "public", "private", "forbidden" };
    struct address address = address_of(text);

    return names[address_classify(&address)];
}

static struct address_range
range_of(const char *text)
{
    struct address_range range;
    struct error error;

    CU_ASSERT_FATAL(address_range_parse(text, &range, &error) == 0);
    return range;
}

static bool
holds(const char *range_text, const char *address_text)
{
    struct address_range range = range_of(range_text);
    struct address address = address_of(address_text);

    return address_range_contains(&range, &address);
}

TEST(addresses_are_classed_up_to_the_edges_of_their_ranges)
{
    static const char *const cases[][2] = {
        { "0.1.2.3", "forbidden" },
        { "127.255.0.1", "forbidden" },
        { "169.254.0.1", "forbidden" },
        { "224.0.0.1", "forbidden" },
        { "::", "forbidden" },
        { "::1", "forbidden" },
        { "febf::1", "forbidden" },
        { "ff02::1", "forbidden" },
        { "10.0.0.1", "private" },
        { "172.31.255.255", "private" },
        { "100.64.0.0", "private" },
        { "fd00::1", "private" },
        { "255.255.255.255", "private" },
        { "172.32.0.0", "public" },
        { "100.128.0.0", "public" },
        { "1.0.0.0", "public" },
        { "2600::1", "public" },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_TEXT(class_of(cases[i][0]), cases[i][1]);
}

TEST(ipv4_inside_ipv6_is_judged_as_the_inner_address)
{
    static const char *const cases[][2] = {
        { "::ffff:127.0.0.1", "forbidden" },    { "::127.0.0.1", "forbidden" },
        { "::ffff:0:127.0.0.1", "forbidden" },  { "64:ff9b::169.254.0.1", "forbidden" },
        { "64:ff9b:1::0.0.0.1", "forbidden" },  { "2002:7f00:1::", "forbidden" },
        { "2001:0:1::80ff:fffe", "forbidden" }, { "64:ff9b::10.0.0.1", "private" },
        { "2002:c0a8:101::1", "private" },      { "64:ff9b::1.0.0.1", "public" },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_TEXT(class_of(cases[i][0]), cases[i][1]);
}

TEST(a_range_holds_its_addresses_in_any_spelling)
{
    CU_ASSERT(holds("10.0.4.0/23", "10.0.5.255"));
    CU_ASSERT_FALSE(holds("10.0.4.0/23", "10.0.6.0"));
    CU_ASSERT(holds("10.0.4.9/23", "64:ff9b::10.0.4.1"));
    CU_ASSERT(holds("fd00::/8", "fdff::1"));
    CU_ASSERT_FALSE(holds("10.0.0.1", "10.0.0.2"));
}

TEST(a_range_that_touches_the_machine_itself_is_forbidden)
{
    static const char *const forbidden[] = { "127.0.0.2", "168.0.0.0/7", "::/0", "::ffff:0:0/96" };
    struct address_range allowed = range_of("fc00::/7");

    for (size_t i = 0; i < COUNT(forbidden); i++) {
        struct address_range range = range_of(forbidden[i]);

        CU_ASSERT(address_range_is_forbidden(&range));
    }
    CU_ASSERT_FALSE(address_range_is_forbidden(&allowed));
}

TEST(a_socket_address_is_read_in_either_family)
{
    struct sockaddr_in four = { .sin_family = AF_INET, .sin_addr = { htonl(0xc0000201) } };
    struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    struct address address;
    char text[ADDRESS_TEXT_SIZE];

    CU_ASSERT(address_from_socket((struct sockaddr *)&four, &address));
    address_format(&address, text);
    ASSERT_TEXT(text, "192.0.2.1");

    CU_ASSERT(address_from_socket((struct sockaddr *)&six, &address));
    address_format(&address, text);
    ASSERT_TEXT(text, "::1");
}
