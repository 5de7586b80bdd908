#include "cli/rpc/endpoint.h"

#include "tests/unit/unit.h"

TEST(an_endpoint_may_leave_out_its_scheme_and_port)
{
    static const char *const cases[][3] = {
        { "https://127.0.0.1:17670", "127.0.0.1", "127.0.0.1:17670" },
        { "HTTPS://gateway.example/", "gateway.example", "gateway.example:443" },
        { "localhost:1/", "localhost", "localhost:1" },
        { "https://[::1]:65535", "::1", "[::1]:65535" },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct endpoint endpoint;
        struct error error;

        CU_ASSERT_FATAL(endpoint_parse(cases[i][0], &endpoint, &error) == 0);
        ASSERT_TEXT(endpoint.host, cases[i][1]);
        ASSERT_TEXT(endpoint.authority, cases[i][2]);
    }
}

TEST(anything_but_a_host_and_port_over_tls_is_refused)
{
    static const char *const urls[] = {
        "",         "http://a:1", "https://", "a:",  "a:0",      "a:65536",
        "a:1/path", "user@a:1",   "[::1",     "::1", "a\r\nb:1",
    };

    for (size_t i = 0; i < COUNT(urls); i++) {
        struct endpoint endpoint;
        struct error error;

        CU_ASSERT_FATAL(endpoint_parse(urls[i], &endpoint, &error) < 0);
        ASSERT_CONTAINS(error.message, urls[i]);
    }
}
