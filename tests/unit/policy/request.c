#include "tests/unit/policy/fixture.h"

#define ALLOWING(fields) ENDPOINT(ENFORCED "rules: [allow: {" fields "}]")
#define DENYING(fields) \
    ENDPOINT(ENFORCED "access: full, allow_encoded_slash: true, deny_rules: [{" fields "}]")

static struct policy_decision
decide(const char *yaml, const char *method, const char *text)
{
    struct policy_connection connection = { .host = "api.test", .port = 443, .binary = CURL };
    struct target target;
    struct error error;

    CU_ASSERT_FATAL(target_parse(&fixture_arena, text, strlen(text), &target, &error) == 0);
    return policy_decide_content(compiled(yaml), &connection, method, &target,
                                 &(struct policy_content){ 0 });
}

#define ASSERT_VERDICT(yaml, method, target, expected) \
    CU_ASSERT_EQUAL(decide(yaml, method, target).verdict, expected)

TEST(presets_allow_their_methods)
{
    ASSERT_VERDICT(ENDPOINT(ENFORCED "access: read-only"), "OPTIONS", "/a/b", POLICY_ALLOW);
    ASSERT_VERDICT(ENDPOINT(ENFORCED "access: read-only"), "POST", "/", POLICY_DENY);
    ASSERT_VERDICT(ENDPOINT(ENFORCED "access: read-write"), "PATCH", "/", POLICY_ALLOW);
    ASSERT_VERDICT(ENDPOINT(ENFORCED "access: read-write"), "DELETE", "/", POLICY_DENY);
    ASSERT_VERDICT(ENDPOINT(ENFORCED "access: full"), "PROPFIND", "/", POLICY_ALLOW);
}

TEST(without_enforcement_rules_only_audit)
{
    struct policy_decision decision = decide(ENDPOINT(REST "access: read-only"), "POST", "/a");

    CU_ASSERT_EQUAL(decision.verdict, POLICY_AUDIT);
    ASSERT_TEXT(decision.reason,
                "rule web does not allow POST /a; it passes, as the rule only audits");
}

TEST(a_request_follows_its_connection_where_nothing_is_inspected)
{
    ASSERT_VERDICT(ENDPOINT("host: api.test, port: 443"), "DELETE", "/a%2fb", POLICY_ALLOW);
    ASSERT_VERDICT("version: 1", "GET", "/", POLICY_DENY);
}

TEST(a_path_cannot_climb_out_of_what_is_allowed)
{
    const char *yaml = ALLOWING("method: GET, path: /ok/**");

    ASSERT_VERDICT(yaml, "HEAD", "/ok/a/b", POLICY_ALLOW);
    ASSERT_VERDICT(yaml, "GET", "/ok/../no", POLICY_DENY);
    ASSERT_VERDICT(yaml, "GET", "/ok/%2e%2e/no", POLICY_DENY);
    ASSERT_TEXT(decide(yaml, "GET", "/ok/..;/no").reason, "rule web does not allow GET /no");
}

TEST(an_encoded_slash_needs_its_option_even_under_audit)
{
    struct policy_decision decision = decide(ENDPOINT(REST "access: full"), "GET", "/@a%2fb");

    CU_ASSERT_EQUAL(decision.verdict, POLICY_DENY);
    ASSERT_CONTAINS(decision.reason, "allow_encoded_slash");
    ASSERT_VERDICT(
        ENDPOINT(ENFORCED
                 "allow_encoded_slash: true, rules: [allow: {method: GET, path: /@a%2f*}]"),
        "GET", "/%40a%2Fb", POLICY_ALLOW);
}

TEST(a_deny_rule_holds_for_every_spelling_of_its_path)
{
    const char *yaml = DENYING("method: POST, path: /a%40b/*/x");

    ASSERT_VERDICT(yaml, "post", "/a@b/1/x", POLICY_DENY);
    ASSERT_VERDICT(yaml, "POST", "//%61%40b/1/x;v", POLICY_DENY);
    ASSERT_VERDICT(yaml, "POST", "/a@b%2f1%5Cx", POLICY_DENY);
    ASSERT_VERDICT(yaml, "GET", "/a@b/1/x", POLICY_ALLOW);
    ASSERT_CONTAINS(decide(yaml, "POST", "/a@b/1/x").reason,
                    "deny rule POST /a%40b/*/x of rule web");
}

TEST(a_choice_allows_or_denies_each_of_its_paths)
{
    const char *allowing = ALLOWING("method: GET, path: '/{issues,a%2Cb}/*'");
    const char *denying = DENYING("method: GET, path: '/{keys,admin/**}'");

    ASSERT_VERDICT(allowing, "GET", "/issues/1", POLICY_ALLOW);
    ASSERT_VERDICT(allowing, "GET", "/a,b/1", POLICY_ALLOW);
    ASSERT_VERDICT(allowing, "GET", "/b/1", POLICY_DENY);
    ASSERT_VERDICT(denying, "GET", "/%6beys", POLICY_DENY);
    ASSERT_VERDICT(denying, "GET", "/admin/a/b", POLICY_DENY);
    ASSERT_VERDICT(denying, "GET", "/issues", POLICY_ALLOW);
}

TEST(a_star_crosses_a_slash_only_to_deny)
{
    ASSERT_VERDICT(ALLOWING("method: GET, path: /a/*"), "GET", "/a/b/c", POLICY_DENY);
    ASSERT_VERDICT(DENYING("method: GET, path: /a/*"), "GET", "/a/b/c", POLICY_DENY);
}

TEST(to_allow_every_value_of_a_parameter_must_match)
{
    const char *yaml = ALLOWING("method: GET, path: /, query: {tag: {any: [v1.*, 'a b']}}");

    ASSERT_VERDICT(yaml, "GET", "/?tag=v1.2&t%61g=a+b&other", POLICY_ALLOW);
    ASSERT_VERDICT(yaml, "GET", "/?tag=v1.2&t%61g=v2", POLICY_DENY);
    ASSERT_VERDICT(yaml, "GET", "/", POLICY_DENY);
}

TEST(to_deny_one_value_of_a_parameter_is_enough)
{
    const char *yaml = DENYING("method: '*', path: '**', query: {force: 't*'}");

    ASSERT_VERDICT(yaml, "PUT", "/?force=no&force=%74rue", POLICY_DENY);
    ASSERT_VERDICT(yaml, "PUT", "/?force=no", POLICY_ALLOW);
    ASSERT_VERDICT(yaml, "PUT", "/", POLICY_ALLOW);
}

TEST(overlapping_rules_add_up_and_any_deny_rule_wins)
{
    const char *yaml = RULES RULE(
        "read", "{" ENFORCED "access: read-only, deny_rules: [{method: '*', path: /a/key}]}")
        RULE("write", "{" REST "path: /a/**, access: read-write}")
            RULE("plain", "{host: api.test, port: 443}");

    ASSERT_TEXT(decide(yaml, "POST", "/a/b").rule, "write");
    ASSERT_VERDICT(yaml, "POST", "/a/b", POLICY_ALLOW);
    ASSERT_VERDICT(yaml, "POST", "/a/key", POLICY_DENY);
    ASSERT_VERDICT(yaml, "POST", "/b", POLICY_DENY);
    ASSERT_VERDICT(yaml, "DELETE", "/a/b", POLICY_AUDIT);
}

TEST(enforcing_wins_between_endpoints_that_fit_alike)
{
    ASSERT_VERDICT(RULES RULE("a", "{" REST "access: read-only}")
                       RULE("b", "{" ENFORCED "access: read-only}"),
                   "POST", "/", POLICY_DENY);
    ASSERT_VERDICT(ENDPOINT(ENFORCED "path: /a/**, access: full"), "GET", "/b", POLICY_DENY);
}

TEST(another_binarys_rules_do_not_count)
{
    const char *yaml = ENDPOINT(
        ENFORCED "access: read-only") "  git: {binaries: [path: /usr/bin/git], endpoints: [{" REST
                                      "access: full}]}";

    ASSERT_VERDICT(yaml, "POST", "/", POLICY_DENY);
}
