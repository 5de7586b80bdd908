#include "proto/wire.h"
#include "tests/unit/policy/fixture.h"

#define HOST(pattern) ENDPOINT("host: '" pattern "', port: 443")
#define ALLOW(fields) ENDPOINT(ENFORCED "rules: [allow: {" fields "}]")
#define FILES(fields) "version: 1\nfilesystem_policy: {" fields "}"

static const char *
refusal_of_message(const SandboxPolicy *policy)
{
    static struct error error;

    return policy_accept(&fixture_arena, policy, NULL, &error) != NULL ? "" : error.message;
}

TEST(a_wrong_shape_word_or_key_is_refused_with_its_line_and_path)
{
    ASSERT_TEXT(
        refusal_of(ENDPOINT(REST "deny_rules: {method: GET}")),
        "p.yaml:3: network_policies.web.endpoints[0].deny_rules: expected a list, found a map");
    ASSERT_CONTAINS(refusal_of(ENDPOINT(REST "\n    enforcement: enforced")),
                    "p.yaml:4: network_policies.web.endpoints[0].enforcement: \"enforced\" is not "
                    "one of: enforce, audit");
    ASSERT_TEXT(refusal_of("version: 1\nnetwork_policy: {}"),
                "p.yaml:2: network_policy: unknown key; did you mean \"network_policies\"?");
    ASSERT_CONTAINS(refusal_of("version: 1\nlandlock: {compatibility: best-effort}"),
                    "did you mean \"best_effort\"?");
}

TEST(a_fault_between_fields_has_a_line_too)
{
    ASSERT_TEXT(refusal_of(RULES "  web:\n"
                                 "    endpoints:\n"
                                 "      - {host: a.test, port: 80}\n"
                                 "      - host: b.test\n"
                                 "        port: 80\n"
                                 "        access: read-only\n"),
                "p.yaml:8: network_policies.web.endpoints[1].access: has no effect without "
                "\"protocol: rest\"");
}

TEST(each_bad_value_is_refused_for_its_own_reason)
{
    static const char *const cases[][2] = {
        { "", "p.yaml:1: version: is missing" },
        { "version: 2", "version" },
        { "version: 1\nversion: 1", "p.yaml:2: " },
        { FILES("read_only: [usr]"), "read_only[0]: \"usr\" is not an absolute path" },
        { FILES("read_only: ['']"), "is not an absolute path" },
        { FILES("read_only: [/a/../b]"), "has a .." },
        { FILES("read_only: [\"/a\\nb\"]"), "control character 0x0a" },
        { FILES("read_write: [/.//]"), "everything writable" },
        { "version: 1\nprocess: {run_as_user: root}", "is root" },
        { "version: 1\nprocess: {run_as_group: 00}", "is root" },
        { "version: 1\nprocess: {run_as_user: 4294967296}", "4294967294" },
        { "version: 1\nprocess: {run_as_user: -1}", "neither a name nor a number" },
        { ENDPOINT("port: 443"), "needs a host" },
        { ENDPOINT("host: a.test"), "needs a port" },
        { ENDPOINT("host: a.test, port: 65536"), "65535" },
        { HOST("https://a.test"), "no scheme, port or path" },
        { ENDPOINT("port: 80, allowed_ips: [10.0.0.0/33]"), "prefix length" },
        { ENDPOINT("port: 80, allowed_ips: [0.0.0.0/0]"), "covers loopback" },
        { ENDPOINT(ENFORCED "rules: []"), "needs access or rules" },
        { ENDPOINT(REST "access: full, rules: [allow: {method: GET, path: /}]"), "keep one" },
        { ENDPOINT(REST "access: read-only, tls: skip"), "hides the requests" },
        { ENDPOINT("host: a.test, port: 1, protocol: tcp, path: /a"), "path: has no effect" },
        { ENDPOINT(REST "rules: [{}]"), "rules[0].allow: is required" },
        { ALLOW("method: GET"), "allow.path: is required" },
        { ALLOW("method: 'GET,POST', path: /"), "not one HTTP method" },
        { ALLOW("method: GET, path: v1"), "can match no request" },
        { ALLOW("method: GET, path: '/a?b=c'"), "seems to hold a query" },
        { ALLOW("method: GET, path: '/users/{id}'"), "write * for any name" },
        { ALLOW("method: GET, path: '/{a,b'"), "braces hold one choice" },
        { ALLOW("method: GET, path: '/{a,{b,c}}'"), "braces hold one choice" },
        { ENDPOINT(REST "access: full, path: '/{v1,v2,v3}/**'"), "an endpoint for each" },
        { ALLOW("method: GET, path: '/[a'"), "unfinished [" },
        { ALLOW("method: GET, path: /, query: {a: {any: []}}"), "query.a: needs either" },
        { RULES "  web: {binaries: [{path: curl}]}", "not an absolute path" },
        { RULES "  web: {binaries: [{path: '/*\\/'}]}", "unfinished" },
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_CONTAINS(refusal_of(cases[i][0]), cases[i][1]);
}

TEST(wildcards_must_stay_under_a_domain)
{
    ASSERT_TEXT(refusal_of(HOST("*-api.example.com")), "");
    ASSERT_TEXT(refusal_of(HOST("*.example.com")), "");
    ASSERT_TEXT(refusal_of(HOST("**.example.com")), "");
    ASSERT_TEXT(refusal_of(HOST("*.s3.*.example.com")), "");

    ASSERT_CONTAINS(refusal_of(HOST("*")), "too wide");
    ASSERT_CONTAINS(refusal_of(HOST("*.com")), "too wide");
    ASSERT_CONTAINS(refusal_of(HOST("**.com.")), "too wide");
    ASSERT_CONTAINS(refusal_of(HOST("a.example.*")), "too wide");
    ASSERT_CONTAINS(refusal_of(HOST("*.0.0.1")), "ends in a number");
    ASSERT_CONTAINS(refusal_of(HOST("a**.example.com")), "whole first label");
    ASSERT_CONTAINS(refusal_of(HOST("a.b*.example.com")), "only in its first label");
}

TEST(what_is_not_enforced_is_refused_by_name)
{
    ASSERT_CONTAINS(refusal_of("version: 1\nnetwork_middlewares: {guard: {}}"),
                    "network_middlewares: Nacre does not enforce");
}

TEST(a_message_meets_the_same_rules_as_a_file)
{
    SandboxPolicy *policy = parsed(ENDPOINT(ENFORCED "access: full"));
    NetworkEndpoint *endpoint = policy->network_policies[0]->value->endpoints[0];

    endpoint->credential_signing = "sigv4";
    ASSERT_CONTAINS(refusal_of_message(policy),
                    "network_policies.web.endpoints[0].credential_signing: needs signing_service");
    endpoint->enforcement = 7;
    ASSERT_CONTAINS(refusal_of_message(policy), "enforcement: 7 is not");
    endpoint->protocol = "gopher";
    ASSERT_CONTAINS(refusal_of_message(policy), "\"gopher\" is not one of");
}

TEST(a_field_from_a_later_release_is_refused)
{
    static const uint8_t bytes[] = { 0x08, 0x01, 0x78, 0x01 };
    struct error error;
    const SandboxPolicy *policy =
        wire_unpack(&sandbox_policy__descriptor, (struct slice){ bytes, sizeof(bytes) },
                    &fixture_arena, &error);

    ASSERT_CONTAINS(refusal_of_message(policy), "field number 15");
}

TEST(a_policy_too_long_to_read_back_is_refused)
{
    cleanup_buffer struct buffer yaml = { 0 };

    buffer_printf(&yaml, RULES "  r0: &rule {name: %04000d}\n", 0);
    for (int i = 1; i < 300; i++)
        buffer_printf(&yaml, "  r%d: *rule\n", i);
    ASSERT_CONTAINS(refusal_of(buffer_text(&yaml)), "when written out");
}

TEST(what_is_legal_but_loose_draws_a_warning)
{
    ASSERT_TEXT(warnings_of(ENDPOINT(ENFORCED "access: read-only")), "");
    ASSERT_CONTAINS(warnings_of(ENDPOINT(REST "access: read-only")),
                    "p.yaml:3: network_policies.web.endpoints[0]: requests that break its rules "
                    "are only logged");
    ASSERT_CONTAINS(warnings_of(HOST("*.example.com")), "every host that matches");
    ASSERT_CONTAINS(warnings_of(HOST("localhost")), "no policy opens");
    ASSERT_CONTAINS(warnings_of(ENDPOINT("port: 80, allowed_ips: [10.0.0.0/8]")), "any name");
    ASSERT_CONTAINS(warnings_of(ENDPOINT("host: a.test, port: 1, ports: [2]")), "takes its place");
    ASSERT_CONTAINS(warnings_of(RULES "  web: {binaries: [{path: /**}]}"), "every program");
    ASSERT_CONTAINS(warnings_of(RULES "  web: {}"), "has no binaries");
    ASSERT_CONTAINS(warnings_of(FILES("read_only: [/usr/, /lib64, /etc/ssl], read_write: [/tmp]")),
                    "leaves out /lib, /etc, /proc, which");
    ASSERT_TEXT(warnings_of(FILES("read_only: [/]")), "");
}
