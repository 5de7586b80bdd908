#include "tests/unit/policy/fixture.h"

/* Each of these gives the result, or else the error. */
static const char *
authority(const char *text, size_t length, uint16_t default_port)
{
    static struct error error;
    char host[HOST_SIZE];
    uint16_t port;

    if (host_parse_authority(text, length, default_port, host, &port, &error) < 0)
        return error.message;
    return arena_printf(&fixture_arena, "%s %u", host, port);
}

static const char *
sent(const char *text)
{
    static struct error error;
    struct target target;

    if (target_parse(&fixture_arena, text, strlen(text), &target, &error) < 0)
        return error.message;
    return target.text;
}

static const char *
typed(const char *text)
{
    static struct error error;
    struct url url;

    if (url_parse_typed(&fixture_arena, text, &url, &error) < 0)
        return error.message;
    return arena_printf(&fixture_arena, "%d %s %u %s", url.secure, url.host, url.port,
                        url.target.text);
}

#define AUTHORITY(text) authority(text, sizeof(text) - 1, 80)

TEST(a_host_has_one_spelling)
{
    ASSERT_TEXT(AUTHORITY("API.Example.com.:443"), "api.example.com 443");
    ASSERT_TEXT(AUTHORITY("[2001:DB8:0::1]"), "2001:db8::1 80");
    ASSERT_TEXT(AUTHORITY("[::ffff:192.0.2.1]:8"), "192.0.2.1 8");
    ASSERT_TEXT(AUTHORITY("192.0.2.1."), "192.0.2.1 80");
}

TEST(a_host_that_could_be_read_in_two_ways_is_refused)
{
    ASSERT_CONTAINS(AUTHORITY("bad.test\0.example.com"), "byte 0x00");
    ASSERT_CONTAINS(AUTHORITY("2130706433"), "ends in a number");
    ASSERT_CONTAINS(AUTHORITY("0x7f000001"), "ends in a number");
    ASSERT_CONTAINS(AUTHORITY("010.0.0.1"), "ends in a number");
    ASSERT_CONTAINS(AUTHORITY("127.1"), "ends in a number");
    ASSERT_CONTAINS(AUTHORITY("a..test"), "label that is empty");
    ASSERT_CONTAINS(AUTHORITY("*.a.test"), "not a DNS name");
    ASSERT_CONTAINS(AUTHORITY("[fe80::1%eth0]"), "not a DNS name");
    ASSERT_CONTAINS(AUTHORITY("caf\xc3\xa9.test"), "xn--");
    ASSERT_CONTAINS(AUTHORITY("a.test:"), "a port must be");
    ASSERT_CONTAINS(AUTHORITY("a.test:8\0"), "a port must be");
    ASSERT_CONTAINS(authority("a.test", 6, 0), "needs a port");
}

TEST(dot_segments_are_resolved_however_they_are_spelled)
{
    ASSERT_TEXT(sent("/ok/../no"), "/no");
    ASSERT_TEXT(sent("/ok/%2e%2E/no"), "/no");
    ASSERT_TEXT(sent("/ok/..;x/no"), "/no");
    ASSERT_TEXT(sent("//a/.//b;v=1/c/.."), "/a/b/");
    ASSERT_TEXT(sent("/a/.../..b/"), "/a/.../..b/");
}

TEST(escapes_that_carry_meaning_and_the_query_stay_as_they_came)
{
    ASSERT_TEXT(sent("/@a%2fb"), "/@a%2fb");
    ASSERT_TEXT(sent("/%61%2B%3b%20%252e?a=/../%2e\\&&b"), "/a%2B%3b%20%252e?a=/../%2e\\&&b");
}

TEST(a_target_that_could_be_read_in_two_ways_is_refused)
{
    ASSERT_CONTAINS(sent("/a/../.."), "above the root");
    ASSERT_CONTAINS(sent("/ok/..%2fno"), "hides a . or .. segment");
    ASSERT_CONTAINS(sent("/ok/%2e%2e%5cno"), "hides a . or .. segment");
    ASSERT_CONTAINS(sent("/ok/..%3b/no"), "hides a . or .. segment");
    ASSERT_CONTAINS(sent("/ok\\..\\no"), "backslash");
    ASSERT_CONTAINS(sent("/%%32e"), "two hexadecimal digits");
    ASSERT_CONTAINS(sent("/a%0d%0a"), "control character");
    ASSERT_CONTAINS(sent("/?a=%00"), "control character");
    ASSERT_CONTAINS(sent("/a b"), "not escaped");
    ASSERT_CONTAINS(sent("/a#b"), "fragment");
    ASSERT_CONTAINS(sent("*"), "does not start with /");
    ASSERT_CONTAINS(sent(arena_printf(&fixture_arena, "/%016384d", 0)), "longer than");
}

TEST(the_path_sent_is_judged_as_the_path_that_came)
{
    static const char *const pieces[] = {
        "/", "/", ".", "..", "a", ";", "%2e", "%2f", "%25", "2f"
    };
    struct target first;
    struct target second;
    struct error error;

    for (int round = 0; round < 5000; round++) {
        const char *text = "/";

        for (size_t left = unit_random(9); left > 0; left--)
            text = arena_printf(&fixture_arena, "%s%s", text, pieces[unit_random(COUNT(pieces))]);
        if (target_parse(&fixture_arena, text, strlen(text), &first, &error) < 0)
            continue;

        CU_ASSERT_FATAL(
            target_parse(&fixture_arena, first.text, strlen(first.text), &second, &error) == 0);
        ASSERT_TEXT(second.text, first.text);
        ASSERT_TEXT(second.decoded, first.decoded);
        CU_ASSERT_PTR_NULL(strstr(first.flattened, "/../"));
    }
}

TEST(a_typed_url_needs_no_scheme)
{
    ASSERT_TEXT(typed("api.test"), "1 api.test 443 /");
    ASSERT_TEXT(typed("api.test:8443/a?u=http://b#c"), "1 api.test 8443 /a?u=http://b");
    ASSERT_TEXT(typed("HTTP://[::1]?q"), "0 ::1 80 /?q");
    ASSERT_CONTAINS(typed("ftp://a.test"), "must start with http");
    ASSERT_CONTAINS(typed("https://api.test@b.test/"), "user name");
}
