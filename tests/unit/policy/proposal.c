#include "policy/proposal.h"

#include "base/text.h"
#include "tests/unit/policy/fixture.h"

#define NO_RULES "version: 1\n"

static struct denial
connection_to(const char *host, uint32_t port)
{
    return (struct denial){ POLICY_GAP_CONNECTION, CURL, host, port, "", "", "" };
}

static struct denial
request_for(const char *method, const char *path)
{
    return (struct denial){ POLICY_GAP_REQUEST, CURL, "api.test", 443, method, path, "" };
}

static struct denial
found_at(const char *address)
{
    return (struct denial){ POLICY_GAP_ADDRESS, CURL, "api.test", 443, "", "", address };
}

static struct denial
called_by(const char *binary)
{
    return (struct denial){ POLICY_GAP_CONNECTION, binary, "api.test", 443, "", "", "" };
}

static NetworkPolicyRule *
proposed(struct denial denial)
{
    return proposal_rule(&fixture_arena, &denial, "1");
}

static const char *
grant(struct denial denial)
{
    struct strings lines = proposal_grants(&fixture_arena, proposed(denial));

    return lines.count == 0 ? "none" : lines.items[0];
}

static const char *
concerns(struct denial denial, const char *yaml)
{
    const struct secret_place place = { "crm", "*.crm.test", 443 };
    const struct proposal_scene scene = { parsed(yaml), "/work", &place, 1 };

    return proposal_concerns(&fixture_arena, proposed(denial), &scene);
}

static struct policy_decision
decide(const struct compiled_policy *policy, struct denial denial)
{
    struct policy_connection connection = { denial.host, denial.port, denial.binary, NULL, 0 };
    struct address address;
    struct target target;
    struct error error;

    if (address_parse(denial.address, &address))
        return policy_decide_address(policy, &connection, &address);
    if (target_parse(&fixture_arena, denial.path, strlen(denial.path), &target, &error) < 0)
        return policy_decide_connection(policy, &connection);
    return policy_decide_content(policy, &connection, denial.method, &target,
                                 &(struct policy_content){ 0 });
}

static const struct compiled_policy *
alone(NetworkPolicyRule *rule)
{
    struct error error;

    return policy_compile(&fixture_arena, policy_of_rule(&fixture_arena, rule), NULL, &error);
}

#define ASSERT_GAP(yaml, denial, expected) \
    CU_ASSERT_EQUAL(decide(compiled(yaml), denial).gap, POLICY_GAP_##expected)

TEST(a_denial_has_a_gap_only_if_one_more_rule_would_lift_it)
{
    ASSERT_GAP(NO_RULES, connection_to("api.test", 443), CONNECTION);
    ASSERT_GAP(ENDPOINT(ENFORCED "access: full"), called_by("/usr/bin/wget"), CONNECTION);
    ASSERT_GAP(ENDPOINT(ENFORCED "access: read-only"), request_for("POST", "/a"), REQUEST);
    ASSERT_GAP(ENDPOINT(ENFORCED "access: read-only"), request_for("GET", "/a"), NONE);
    ASSERT_GAP(ENDPOINT(ENFORCED "access: read-only"), request_for("POST", "/a%2Fb"), NONE);
    ASSERT_GAP(ENDPOINT(REST "access: read-only"), request_for("POST", "/a"), NONE);
    ASSERT_GAP(ENDPOINT(ENFORCED "access: read-only, deny_rules: [{method: POST, path: /a}]"),
               request_for("POST", "/a"), NONE);

    ASSERT_GAP(ENDPOINT("host: api.test, port: 443, advisor_proposed: true"), found_at("10.0.0.1"),
               ADDRESS);
    ASSERT_GAP(ENDPOINT("host: api.test, port: 443"), found_at("127.0.0.1"), NONE);
    ASSERT_GAP(ENDPOINT("host: api.test, port: 443, allowed_ips: [10.0.0.2]"), found_at("10.0.0.1"),
               NONE);
}

TEST(a_rule_is_as_narrow_as_the_denial)
{
    ASSERT_TEXT(proposed(connection_to("api.test", 443))->name, "allow_api_test_443_1");
    ASSERT_TEXT(grant(connection_to("api.test", 443)), CURL " -> api.test:443: any traffic");
    ASSERT_TEXT(grant(request_for("POST", "/a/b")), CURL " -> api.test:443: POST /a/b");
    ASSERT_TEXT(grant(request_for("GET", "/**")), CURL " -> api.test:443: GET /%2A%2A");
    ASSERT_TEXT(grant(found_at("10.0.0.1")), CURL " -> api.test:443 at 10.0.0.1: any traffic");

    const struct compiled_policy *by_name = alone(proposed(connection_to("api.test", 443)));
    CU_ASSERT_EQUAL(decide(by_name, found_at("10.0.0.1")).verdict, POLICY_DENY);
}

TEST(what_no_policy_opens_and_what_is_not_whole_is_not_proposed)
{
    static const char *const hosts[] = {
        "127.0.0.1", "::1",         "169.254.169.254", "64:ff9b::7f00:1", "0.0.0.0", "0x7f.1",
        "localhost", "a.localhost", "*.example.com",   "API.test",        "",
    };
    char long_path[PROPOSAL_MAX_TEXT + 2] = "/";

    for (size_t i = 0; i < COUNT(hosts); i++)
        ASSERT_TEXT(grant(connection_to(hosts[i], 80)), "none");
    ASSERT_TEXT(grant(connection_to("10.0.0.1", 6443)), "none");
    ASSERT_TEXT(grant(connection_to("api.test", 0)), "none");
    ASSERT_TEXT(grant(connection_to("api.test", 65536 + 443)), "none");
    ASSERT_TEXT(grant(found_at("127.0.0.1")), "none");
    ASSERT_TEXT(grant(found_at("10.0.0.0/8")), "none");

    memset(long_path + 1, 'a', PROPOSAL_MAX_TEXT);
    ASSERT_TEXT(grant(request_for("GET", long_path)), "none");
    ASSERT_TEXT(grant(request_for("*", "/a")), "none");
    ASSERT_TEXT(grant(request_for("GET", "/a/../b")), "none");
    ASSERT_TEXT(grant(called_by(long_path)), "none");
    ASSERT_TEXT(grant(called_by("")), "none");
    ASSERT_TEXT(grant(called_by("**")), "none");
    ASSERT_TEXT(grant(called_by("/usr/bin/curl/")), "none");
    ASSERT_TEXT(grant(called_by("/tmp/\\x1b")), "none");
    ASSERT_TEXT(grant(called_by("/tmp/\xc2\x9b")), "none");
}

static char *
random_path(void)
{
    static const char alphabet[] = "ab**/[]!-{},";
    char *path = arena_alloc(&fixture_arena, 8, 1);

    path[0] = '/';
    for (size_t i = 1 + unit_random(5); i > 0; i--)
        path[i] = alphabet[unit_random(sizeof(alphabet) - 1)];
    return path;
}

TEST(no_text_of_a_sandbox_becomes_a_pattern)
{
    size_t n_rules = 0;

    for (size_t i = 0; i < 300; i++) {
        struct denial seen = request_for("GET", random_path());

        seen.binary = random_path();
        NetworkPolicyRule *rule = proposed(seen);
        if (rule == NULL)
            continue;

        const struct compiled_policy *policy = alone(rule);
        CU_ASSERT_EQUAL(decide(policy, seen).verdict, POLICY_ALLOW);
        n_rules++;

        for (size_t j = 0; j < 20; j++) {
            struct denial other = seen;
            const char **varied = j % 2 == 0 ? &other.path : &other.binary;
            const char *text = random_path();

            if (text_equal(text, *varied) || strstr(text, "//") != NULL)
                continue;
            *varied = text;
            CU_ASSERT_EQUAL(decide(policy, other).verdict, POLICY_DENY);
        }
    }
    CU_ASSERT(n_rules > 200);
}

TEST(what_needs_a_closer_look_is_flagged)
{
    ASSERT_TEXT(concerns(connection_to("api.test", 443), NO_RULES), "");
    ASSERT_TEXT(concerns(connection_to("11.0.0.1", 443), NO_RULES), "");
    ASSERT_TEXT(concerns(called_by("/tmpfoo/*"), NO_RULES), "");
    ASSERT_TEXT(concerns(request_for("POST", "/"), ENDPOINT(ENFORCED "access: read-only")), "");

    ASSERT_CONTAINS(concerns(connection_to("10.0.0.1", 443), NO_RULES), "private");
    ASSERT_CONTAINS(concerns(connection_to("fd00::1", 443), NO_RULES), "private");
    ASSERT_CONTAINS(concerns(connection_to("64:ff9b::a00:1", 443), NO_RULES), "private");
    ASSERT_CONTAINS(concerns(found_at("192.168.0.1"), NO_RULES), "192.168.0.1");
    ASSERT_CONTAINS(concerns(connection_to("db.internal", 443), NO_RULES), "internal network");
    ASSERT_CONTAINS(concerns(connection_to("api.test", 5432), NO_RULES), "database");
    ASSERT_CONTAINS(concerns(connection_to("api.test", 50000), NO_RULES), "ephemeral");

    ASSERT_CONTAINS(concerns(connection_to("eu.crm.test", 443), NO_RULES), "provider crm");
    ASSERT_TEXT(concerns(connection_to("eu.crm.test", 8443), NO_RULES), "");

    ASSERT_CONTAINS(concerns(called_by("/tmp/curl"), NO_RULES), "any program");
    ASSERT_CONTAINS(concerns(called_by("/work/curl"), NO_RULES), "any program");
    ASSERT_CONTAINS(concerns(called_by("/memfd:curl (deleted)"), NO_RULES), "any program");

    ASSERT_CONTAINS(concerns(called_by("/usr/bin/wget"), ENDPOINT(ENFORCED "access: read-only")),
                    "Rule web limits the requests");
    ASSERT_CONTAINS(
        concerns(request_for("GET", "/"),
                 ENDPOINT(ENFORCED "rules: [allow: {method: GET, path: /, query: {q: a}}]")),
        "Rule web limits the queries");
    ASSERT_CONTAINS(
        concerns(request_for("PUT", "/"),
                 ENDPOINT(ENFORCED "access: read-only, "
                                   "deny_rules: [{method: PUT, path: /, query: {q: a}}]")),
        "Rule web limits the queries");
}

TEST(a_program_is_flagged_though_the_working_folder_is_not_known)
{
    const struct proposal_scene scene = { .policy = parsed(NO_RULES) };
    const NetworkPolicyRule *own = proposed(called_by("/work/curl"));
    const NetworkPolicyRule *installed = proposed(called_by("/usr/bin/curl"));

    ASSERT_CONTAINS(proposal_concerns(&fixture_arena, own, &scene), "any program");
    ASSERT_TEXT(proposal_concerns(&fixture_arena, installed, &scene), "");
}

TEST(a_preset_from_a_later_release_is_not_spelled_out)
{
    NetworkPolicyRule *rule = proposed(request_for("GET", "/"));

    rule->endpoints[0]->access = NETWORK_ACCESS_PRESET__NETWORK_ACCESS_PRESET_FULL + 1;
    ASSERT_TEXT(proposal_grants(&fixture_arena, rule).items[0],
                CURL " -> api.test:443: what its rest rules allow");
}
