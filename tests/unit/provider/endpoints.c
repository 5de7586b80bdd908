#include "gateway/provider/endpoints.h"

#include "tests/unit/unit.h"

/* Each endpoint as "HOST PORT PATH plain;", or the error. */
static const char *
parsed(const char *text, struct arena *arena)
{
    const char *result = "";
    struct endpoints endpoints;
    struct error error;

    if (endpoints_parse(text, arena, &endpoints, &error) < 0)
        return arena_strdup(arena, error.message);

    for (size_t i = 0; i < endpoints.count; i++) {
        const Egress__CredentialEndpoint *endpoint = endpoints.items[i];

        result = arena_printf(arena, "%s%s %u %s%s;", result, endpoint->host, endpoint->port,
                              endpoint->path, endpoint->allow_plain ? " plain" : "");
    }
    return result;
}

static const char *
base_url(const char *text, struct arena *arena)
{
    struct error error;
    const char *url = endpoints_base_url(text, arena, &error);

    return url != NULL ? url : arena_strdup(arena, error.message);
}

TEST(endpoints_are_read_as_people_write_them)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_TEXT(parsed("", &arena), "");
    ASSERT_TEXT(parsed("API.Example.com. , *.example.org:8443", &arena),
                "api.example.com 443 ;*.example.org 8443 ;");
    ASSERT_TEXT(parsed("HTTPS://a.example/", &arena), "a.example 443 ;");
    ASSERT_TEXT(parsed("a.example/v1,a.example/v2/,a.example/*/x", &arena),
                "a.example 443 /v1;a.example 443 /v1/**;a.example 443 /v2/**;a.example 443 /*/x;");
    ASSERT_TEXT(parsed("http://a.example,http://[2001:db8::1]:81", &arena),
                "a.example 80  plain;2001:db8::1 81  plain;");
    ASSERT_TEXT(parsed("[2001:db8::1]", &arena), "2001:db8::1 443 ;");
}

TEST(a_doubtful_endpoint_is_refused)
{
    static const char *const texts[] = {
        "*",           "*.com",         "a.example:0",  "a.example:65536", "a.example:",
        "ftp://a.b.c", "u:p@a.example", "a.example/?q", "a.example/[",     "a.example b.example",
        "/v1",         "2001:db8::1",
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(texts); i++)
        ASSERT_CONTAINS(parsed(texts[i], &arena), "endpoint 1 is not");
    ASSERT_CONTAINS(parsed("a.example,,b.example", &arena), "endpoint 2 is not");
}

TEST(a_base_url_has_one_spelling)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_TEXT(base_url("HTTPS://A.example:443/v1/", &arena), "https://a.example/v1");
    ASSERT_TEXT(base_url("http://localhost:11434", &arena), "http://localhost:11434");
    ASSERT_TEXT(base_url("http://[::1]:1/v1", &arena), "http://[::1]:1/v1");
    ASSERT_TEXT(base_url("http://host.openshell.internal:1/v1", &arena), "http://127.0.0.1:1/v1");
    ASSERT_CONTAINS(base_url("https://a.example/v1?key=x", &arena), "cannot hold");
}

TEST(a_base_url_is_never_a_reserved_address)
{
    cleanup_arena struct arena arena = { 0 };

    ASSERT_CONTAINS(base_url("http://169.254.0.9/v1", &arena), "link-local or reserved");
    ASSERT_CONTAINS(base_url("http://[::ffff:169.254.0.9]/v1", &arena), "link-local or reserved");
    ASSERT_CONTAINS(base_url("http://0.0.0.0:8000/v1", &arena), "this machine is 127.0.0.1");
}
