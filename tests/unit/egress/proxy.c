#include "egress/net/proxy.h"

#include "tests/unit/unit.h"

static void
configure(const char *https_proxy, const char *no_proxy)
{
    Egress__Operator variables = EGRESS__OPERATOR__INIT;

    variables.https_proxy = https_proxy;
    variables.no_proxy = no_proxy;
    proxy_configure(&variables);
}

static bool
is_direct(const char *no_proxy, const char *host)
{
    configure("proxy.test", no_proxy);
    return proxy_for(host, 443, false) == NULL;
}

TEST(a_proxy_is_read_with_or_without_its_scheme_port_and_login)
{
    configure("HTTP://me:a%40b@Proxy.Test:3128/", "");
    const struct proxy *proxy = proxy_for("a.test", 443, false);
    ASSERT_TEXT(proxy->host, "proxy.test");
    CU_ASSERT_EQUAL(proxy->port, 3128);
    ASSERT_TEXT(proxy->authorization, "Basic bWU6YUBi");
    CU_ASSERT_PTR_NULL(proxy_for("a.test", 80, true));

    configure("proxy.test", "");
    proxy = proxy_for("a.test", 443, false);
    CU_ASSERT(proxy->port == 80 && proxy->authorization == NULL && proxy->problem == NULL);
}

TEST(no_proxy_covers_domains_ports_ranges_and_always_loopback)
{
    CU_ASSERT(is_direct("*", "a.test"));
    CU_ASSERT(is_direct("b.test, A.test", "a.test"));
    CU_ASSERT(is_direct("a.test", "www.a.test"));
    CU_ASSERT(is_direct("*.a.test", "www.a.test"));
    CU_ASSERT(is_direct(".a.test:443", "a.test"));
    CU_ASSERT(is_direct("10.0.0.0/8", "10.1.2.3"));
    CU_ASSERT(is_direct("", "127.0.0.2"));

    CU_ASSERT_FALSE(is_direct("", "a.test"));
    CU_ASSERT_FALSE(is_direct(", ,.", "a.test"));
    CU_ASSERT_FALSE(is_direct("a.test", "media.test"));
    CU_ASSERT_FALSE(is_direct("a.test:80", "a.test"));
    CU_ASSERT_FALSE(is_direct("10.0.0.0/8", "11.1.2.3"));
}
