#include "base/host.h"
#include "tests/unit/unit.h"

TEST(a_host_has_one_spelling)
{
    static const char *const bad[] = {
        "",     ".",         "*",     "a..b",      "-a",  "a.*.b",
        "a:80", "https://a", "1.2.3", "1.2.3.256", "a b", "[1.2.3.4]"
    };
    cleanup_arena struct arena arena = { 0 };
    struct error error;

    ASSERT_TEXT(host_canonical(&arena, "*.Example.COM.", &error), "*.example.com");
    ASSERT_TEXT(host_canonical(&arena, "[0:0::0001]", &error), "::1");
    for (size_t i = 0; i < COUNT(bad); i++)
        CU_ASSERT_PTR_NULL(host_canonical(&arena, bad[i], &error));
}
