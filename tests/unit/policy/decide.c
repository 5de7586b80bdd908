#include "base/text.h"
#include "tests/unit/policy/fixture.h"

static struct policy_decision
connect_as(const struct compiled_policy *policy, const char *binary, const char *host,
           uint16_t port)
{
    struct policy_connection connection = { .host = host, .port = port, .binary = binary };

    return policy_decide_connection(policy, &connection);
}

static bool
reaches(const struct compiled_policy *policy, const char *host)
{
    return connect_as(policy, CURL, host, 443).verdict == POLICY_ALLOW;
}

/* "" if curl may use the address, and else why not. */
static const char *
dial(const struct compiled_policy *policy, const char *host, uint16_t port, const char *text)
{
    struct policy_connection connection = { .host = host, .port = port, .binary = CURL };
    struct address address;

    CU_ASSERT_FATAL(address_parse(text, &address));
    struct policy_decision decision = policy_decide_address(policy, &connection, &address);
    return decision.verdict == POLICY_ALLOW ? "" : arena_strdup(&fixture_arena, decision.reason);
}

TEST(without_network_rules_everything_is_denied)
{
    const struct compiled_policy *policy = compiled("version: 1");

    CU_ASSERT_EQUAL(policy_decide_lookup(policy, "a.test").verdict, POLICY_DENY);
    CU_ASSERT_FALSE(reaches(policy, "a.test"));
    ASSERT_TEXT(dial(policy, "a.test", 443, "192.0.2.1"), "no rule allows a.test port 443");
}

TEST(a_star_in_a_host_never_crosses_a_dot)
{
    const struct compiled_policy *policy = compiled(
        RULES RULE("a", "{host: '*-api.a.test', port: 443}")
            RULE("b", "{host: '*.b.test', port: 443}") RULE("c", "{host: '**.c.test', port: 443}"));

    CU_ASSERT(reaches(policy, "eu-api.a.test"));
    CU_ASSERT_FALSE(reaches(policy, "x.eu-api.a.test"));
    CU_ASSERT(reaches(policy, "x.b.test"));
    CU_ASSERT_FALSE(reaches(policy, "x.y.b.test"));
    CU_ASSERT_FALSE(reaches(policy, "b.test"));
    CU_ASSERT(reaches(policy, "x.y.c.test"));
    CU_ASSERT_FALSE(reaches(policy, "c.test"));
    CU_ASSERT_FALSE(reaches(policy, "xc.test"));
}

TEST(only_listed_ports_are_open_but_any_lets_the_name_be_looked_up)
{
    const struct compiled_policy *policy = compiled(ENDPOINT("host: a.test, ports: [80, 8080]"));

    CU_ASSERT_EQUAL(connect_as(policy, CURL, "a.test", 8080).verdict, POLICY_ALLOW);
    CU_ASSERT_EQUAL(connect_as(policy, CURL, "a.test", 8).verdict, POLICY_DENY);
    CU_ASSERT_EQUAL(connect_as(policy, CURL, "a.test", 0).verdict, POLICY_DENY);
    ASSERT_TEXT(policy_decide_lookup(policy, "a.test").rule, "web");
    CU_ASSERT_EQUAL(policy_decide_lookup(policy, "data.a.test").verdict, POLICY_DENY);
}

TEST(a_rule_without_binaries_allows_nothing)
{
    const struct compiled_policy *policy =
        compiled(RULES "  web: {endpoints: [{host: a.test, port: 443}]}");

    CU_ASSERT_FALSE(reaches(policy, "a.test"));
    CU_ASSERT_EQUAL(policy_decide_lookup(policy, "a.test").verdict, POLICY_DENY);
}

TEST(a_caller_matches_by_its_own_binary_or_an_ancestors)
{
    const struct compiled_policy *policy = compiled(
        RULES "  web: {endpoints: [{host: a.test, port: 1}], binaries: [{path: /opt/*/agent}]}");
    const char *ancestors[] = { "/bin/sh", "/opt/x/agent" };
    struct policy_connection connection = { "a.test", 1, CURL, ancestors, 2 };

    CU_ASSERT_EQUAL(policy_decide_connection(policy, &connection).verdict, POLICY_ALLOW);
    connection.binary = NULL;
    ASSERT_CONTAINS(policy_decide_connection(policy, &connection).reason, "is unknown");
    CU_ASSERT_EQUAL(connect_as(policy, "/opt/x/y/agent", "a.test", 1).verdict, POLICY_DENY);
}

TEST(a_link_matches_its_target_and_a_denial_names_the_binary_seen)
{
    const SandboxPolicy *source = parsed(
        RULES
        "  web:\n"
        "    endpoints: [{host: a.test, port: 1}]\n"
        "    binaries: [path: /usr/bin/python3, path: /opt/**, path: /usr/bin/python3, path: /x]");
    struct strings paths = policy_binary_paths(&fixture_arena, source);
    struct table targets = { 0 };
    struct error error;

    ASSERT_TEXT(text_join(&fixture_arena, paths.items, paths.count, " "), "/usr/bin/python3 /x");
    table_put(&targets, "/usr/bin/python3", "/usr/bin/python3.11");
    table_put(&targets, "/x", "/**");
    const struct compiled_policy *policy = policy_compile(&fixture_arena, source, &targets, &error);
    table_free(&targets, NULL);

    CU_ASSERT_EQUAL(connect_as(policy, "/usr/bin/python3.11", "a.test", 1).verdict, POLICY_ALLOW);

    struct policy_decision denial = connect_as(policy, "/tmp/a\nb", "a.test", 1);
    CU_ASSERT_EQUAL(denial.verdict, POLICY_DENY);
    ASSERT_TEXT(denial.rule, "web");
    ASSERT_CONTAINS(denial.reason, "/tmp/a\\x0ab");
}

TEST(inspection_wins_where_endpoints_overlap)
{
    const struct compiled_policy *policy = compiled(
        RULES RULE("b",
                   "{host: api.test, ports: [1, 2, 443]}, {host: api.test, port: 3, protocol: tcp}")
            RULE("a", "{host: api.test, ports: [2, 443], tls: skip}, {" REST "access: full}"));

    CU_ASSERT_EQUAL(connect_as(policy, CURL, "api.test", 1).handling, POLICY_RELAY);
    CU_ASSERT_EQUAL(connect_as(policy, CURL, "api.test", 2).handling, POLICY_TUNNEL);
    CU_ASSERT_EQUAL(connect_as(policy, CURL, "api.test", 3).handling, POLICY_TUNNEL);
    CU_ASSERT_EQUAL(connect_as(policy, CURL, "api.test", 443).handling, POLICY_INSPECT);
    ASSERT_TEXT(connect_as(policy, CURL, "api.test", 443).rule, "a");
}

TEST(a_host_that_was_only_proposed_does_not_open_a_private_address)
{
    const struct compiled_policy *policy = compiled(
        ENDPOINT("host: db.test, port: 443, advisor_proposed: true, provider_credentialed: true"));

    ASSERT_TEXT(dial(policy, "db.test", 443, "1.0.0.1"), "");
    ASSERT_CONTAINS(dial(policy, "db.test", 443, "10.0.0.1"), "list the address in allowed_ips");
}

TEST(a_private_address_needs_an_exact_host_or_allowed_ips)
{
    const struct compiled_policy *policy = compiled(
        RULES RULE("exact", "{host: db.test, ports: [443, 6443]}, {host: 10.0.0.9, port: 443}")
            RULE("wild", "{host: '*.a.test', port: 443}")
                RULE("listed", "{host: '*.b.test', port: 443, allowed_ips: [10.0.5.0/24]}"));

    ASSERT_TEXT(dial(policy, "db.test", 443, "10.0.0.1"), "");
    ASSERT_TEXT(dial(policy, "10.0.0.9", 443, "10.0.0.9"), "");
    ASSERT_TEXT(dial(policy, "x.a.test", 443, "1.0.0.1"), "");
    ASSERT_TEXT(dial(policy, "x.b.test", 443, "10.0.5.1"), "");
    ASSERT_CONTAINS(dial(policy, "x.a.test", 443, "10.0.0.1"), "list the address in allowed_ips");
    ASSERT_CONTAINS(dial(policy, "x.b.test", 443, "1.0.0.1"), "not in the rule's allowed_ips");
    ASSERT_CONTAINS(dial(policy, "db.test", 443, "::ffff:127.0.0.1"), "no policy opens");
    ASSERT_CONTAINS(dial(policy, "db.test", 6443, "10.0.0.1"), "Kubernetes");
}

TEST(an_endpoint_without_a_host_serves_hosts_that_have_none_of_their_own)
{
    const struct compiled_policy *policy =
        compiled(RULES RULE("any", "{port: 443, allowed_ips: [10.0.0.0/8], tls: skip}")
                     RULE("named", "{host: a.test, port: 443}"));

    ASSERT_TEXT(dial(policy, "b.test", 443, "10.0.0.1"), "");
    ASSERT_CONTAINS(dial(policy, "b.test", 443, "1.0.0.1"), "allowed_ips");
    ASSERT_TEXT(dial(policy, "a.test", 443, "1.0.0.1"), "");
    CU_ASSERT_EQUAL(connect_as(policy, CURL, "a.test", 443).handling, POLICY_RELAY);
}
