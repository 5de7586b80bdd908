#include "base/text.h"
#include "tests/unit/policy/fixture.h"

#define FIXED                                                            \
    "filesystem_policy: {read_only: [/usr, /etc], read_write: [/tmp]}\n" \
    "process: {run_as_user: sandbox}\n"
#define GIT_RULE(name, endpoints) \
    "  " name ": {binaries: [{path: /usr/bin/git}], endpoints: [" endpoints "]}\n"
#define GET_A "{method: GET, path: /a}"
#define ASSERT_POLICY(text, yaml) ASSERT_TEXT(text, formatted(parsed(yaml)))

static struct strings warnings;

/* Each of these gives the new policy's text, or else the error. */
static const char *
replace(const char *current, const char *next)
{
    static struct error error;
    const SandboxPolicy *policy =
        policy_replace(&fixture_arena, parsed(current), parsed(next), &error);

    return policy != NULL ? formatted(policy) : error.message;
}

static const char *
merge(const char *yaml, PolicyMergeOperation *operation)
{
    static struct error error;
    const SandboxPolicy *current = parsed(yaml);

    warnings = (struct strings){ 0 };
    const SandboxPolicy *policy =
        policy_merge(&fixture_arena, current, &operation, 1, &warnings, &error);
    ASSERT_POLICY(formatted(current), yaml);
    return policy != NULL ? formatted(policy) : error.message;
}

static const char *
add_rule(const char *yaml, const char *name, NetworkPolicyRule *rule)
{
    PolicyMergeOperation operation = POLICY_MERGE_OPERATION__INIT;
    AddNetworkRule add = ADD_NETWORK_RULE__INIT;

    add.rule_name = name;
    add.rule = rule;
    operation.operation_case = POLICY_MERGE_OPERATION__OPERATION_ADD_RULE;
    operation.add_rule = &add;
    return merge(yaml, &operation);
}

/* Adds the first rule of another file. */
static const char *
add(const char *yaml, const char *other)
{
    const SandboxPolicy__NetworkPoliciesEntry *entry = parsed(other)->network_policies[0];

    return add_rule(yaml, entry->key, entry->value);
}

static const char *
remove_endpoint(const char *yaml, const char *rule_name, uint32_t port)
{
    PolicyMergeOperation operation = POLICY_MERGE_OPERATION__INIT;
    RemoveNetworkEndpoint removal = REMOVE_NETWORK_ENDPOINT__INIT;

    removal.rule_name = rule_name;
    removal.host = "A.test";
    removal.port = port;
    operation.operation_case = POLICY_MERGE_OPERATION__OPERATION_REMOVE_ENDPOINT;
    operation.remove_endpoint = &removal;
    return merge(yaml, &operation);
}

/* Allows or denies GET /a at api.test:443. A target with a rule's name also names curl. */
static const char *
add_request_rule(const char *yaml, const char *rule_name, bool deny)
{
    NetworkPolicyRule *source =
        parsed(ENDPOINT(REST "rules: [allow: " GET_A "], deny_rules: [" GET_A "]"))
            ->network_policies[0]
            ->value;
    NetworkEndpoint *endpoint = source->endpoints[0];
    PolicyMergeOperation operation = POLICY_MERGE_OPERATION__INIT;
    L7RuleTarget target = L7_RULE_TARGET__INIT;
    AddAllowRules allowing = ADD_ALLOW_RULES__INIT;
    AddDenyRules denying = ADD_DENY_RULES__INIT;

    target.rule_name = rule_name;
    target.host = endpoint->host;
    target.ports = endpoint->ports;
    target.n_ports = 1;
    target.binaries = source->binaries;
    target.n_binaries = !text_empty(rule_name);

    allowing.target = denying.target = &target;
    allowing.rules = endpoint->rules;
    denying.deny_rules = endpoint->deny_rules;
    allowing.n_rules = denying.n_deny_rules = 1;

    if (deny) {
        operation.operation_case = POLICY_MERGE_OPERATION__OPERATION_ADD_DENY_RULES;
        operation.add_deny_rules = &denying;
    } else {
        operation.operation_case = POLICY_MERGE_OPERATION__OPERATION_ADD_ALLOW_RULES;
        operation.add_allow_rules = &allowing;
    }
    return merge(yaml, &operation);
}

TEST(a_replacement_may_repeat_the_fixed_sections_or_leave_them_out)
{
    ASSERT_POLICY(replace("version: 1\n" FIXED, ENDPOINT("host: a.test, port: 1")),
                  ENDPOINT("host: a.test, port: 1") FIXED);
    ASSERT_POLICY(replace(ENDPOINT("host: a.test, port: 1") FIXED,
                          "version: 1\n"
                          "filesystem_policy: {read_only: [/etc/, /usr], read_write: [/tmp]}\n"
                          "landlock: {compatibility: best_effort}"),
                  "version: 1\n" FIXED);
}

TEST(a_replacement_may_not_change_the_fixed_sections)
{
    static const char *const cases[][2] = {
        { "filesystem_policy: {read_only: [/usr, /etc, /opt]}", "read_only: cannot add /opt" },
        { "filesystem_policy: {read_only: [/usr, /etc]}", "read_write: cannot remove /tmp" },
        { "filesystem_policy: {read_only: [/usr, /etc], read_write: [/tmp], include_workdir: true}",
          "include_workdir: cannot change to true" },
        { "landlock: {compatibility: hard_requirement}", "landlock.compatibility" },
        { "process: {run_as_user: 1001}", "process.run_as_user" },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *next = arena_printf(&fixture_arena, "version: 1\n%s", cases[i][0]);

        ASSERT_CONTAINS(replace("version: 1\n" FIXED, next), cases[i][1]);
    }
}

TEST(a_rule_for_a_new_host_is_added_and_a_second_time_changes_nothing)
{
    const char *yaml = ENDPOINT(ENFORCED "rules: [allow: " GET_A "]");

    ASSERT_POLICY(add("version: 1", yaml), yaml);
    ASSERT_POLICY(add(yaml, yaml), yaml);
}

TEST(a_rule_for_a_known_endpoint_joins_it_and_keeps_its_settings)
{
    ASSERT_POLICY(
        add(ENDPOINT(ENFORCED "access: read-only"),
            RULES RULE("new",
                       "{host: api.test, ports: [443, 8443], protocol: rest, access: full}")),
        ENDPOINT(ENFORCED "ports: [443, 8443], access: read-only"));
    CU_ASSERT_FATAL(warnings.count == 1);
    ASSERT_CONTAINS(warnings.items[0], "api.test keeps its access");
}

TEST(a_rule_stays_apart_if_joining_would_allow_more)
{
    ASSERT_POLICY(add(ENDPOINT("host: a.test, ports: [1, 2]"),
                      RULES GIT_RULE("git", "{host: a.test, port: 1}")),
                  ENDPOINT("host: a.test, ports: [1, 2]")
                      GIT_RULE("git", "{host: a.test, port: 1}"));
    CU_ASSERT_FATAL(warnings.count == 1);
    ASSERT_CONTAINS(warnings.items[0], "stays apart");
}

TEST(a_named_rule_gains_only_the_pairs_that_are_declared)
{
    const char *yaml = ENDPOINT("host: a.test, ports: [1, 2]");

    ASSERT_CONTAINS(add(yaml, RULES GIT_RULE("web", "{host: a.test, ports: [1, 2]}")),
                    "    - path: /usr/bin/curl\n    - path: /usr/bin/git\n");
    ASSERT_CONTAINS(
        add(yaml, RULES GIT_RULE("web", "{host: a.test, port: 1}")),
        "merge_operations[0]: a new binary would gain all that the rule allows at a.test:2");
    ASSERT_CONTAINS(add(yaml, RULES GIT_RULE("web", "{host: a.test, ports: [1, 2, 3]}")),
                    "other binaries");
    ASSERT_CONTAINS(add(yaml, ENDPOINT("host: a.test, port: 1, tls: skip")), "a.test:2 too");
}

TEST(a_merge_cannot_drop_a_field_that_is_not_enforced)
{
    const char *yaml = ENDPOINT("host: a.test, port: 1");
    NetworkPolicyRule *rule = parsed(yaml)->network_policies[0]->value;

    rule->endpoints[0]->token_grant_owner = "x";
    ASSERT_CONTAINS(add_rule(yaml, "web", rule), "token_grant_owner: Nacre does not enforce");
}

TEST(a_rule_goes_with_its_last_port)
{
    const char *yaml =
        RULES RULE("a", "{host: a.test, ports: [1, 2]}") RULE("b", "{host: a.test, port: 1}");

    ASSERT_POLICY(remove_endpoint(yaml, "", 1), RULES RULE("a", "{host: a.test, port: 2}"));
    ASSERT_POLICY(remove_endpoint(yaml, "b", 1), RULES RULE("a", "{host: a.test, ports: [1, 2]}"));
    ASSERT_POLICY(remove_endpoint(yaml, "b", 2), yaml);
    CU_ASSERT_EQUAL(warnings.count, 1);
}

TEST(a_rule_goes_by_name_or_with_its_last_binary)
{
    PolicyMergeOperation operation = POLICY_MERGE_OPERATION__INIT;
    RemoveNetworkRule rule = REMOVE_NETWORK_RULE__INIT;
    RemoveNetworkBinary binary = REMOVE_NETWORK_BINARY__INIT;

    ASSERT_CONTAINS(merge("version: 1", &operation), "is empty");

    rule.rule_name = "web";
    operation.operation_case = POLICY_MERGE_OPERATION__OPERATION_REMOVE_RULE;
    operation.remove_rule = &rule;
    ASSERT_POLICY(merge(ENDPOINT("host: a.test, port: 1"), &operation), "version: 1");

    binary.rule_name = "web";
    binary.binary_path = CURL;
    operation.operation_case = POLICY_MERGE_OPERATION__OPERATION_REMOVE_BINARY;
    operation.remove_binary = &binary;
    ASSERT_POLICY(merge(ENDPOINT("host: a.test, port: 1"), &operation), "version: 1");
}

TEST(an_added_allow_rule_spells_out_the_preset_and_a_deny_rule_does_not)
{
    const char *yaml = ENDPOINT(ENFORCED "access: full");

    ASSERT_POLICY(add_request_rule(yaml, "", false),
                  ENDPOINT(ENFORCED "rules: [allow: {method: '*', path: '**'}, allow: " GET_A "]"));
    ASSERT_POLICY(add_request_rule(yaml, "web", true),
                  ENDPOINT(ENFORCED "access: full, deny_rules: [" GET_A "]"));
}

TEST(request_rules_need_one_inspected_endpoint_and_its_true_scope)
{
    const char *two = ENDPOINT(REST "access: full") GIT_RULE("git", "{" REST "access: full}");

    ASSERT_CONTAINS(add_request_rule("version: 1", "", true), "has no endpoint api.test:443");
    ASSERT_CONTAINS(add_request_rule(ENDPOINT("host: api.test, port: 443"), "", true),
                    "not inspected");
    ASSERT_CONTAINS(add_request_rule(two, "", true), "more than one endpoint");
    ASSERT_CONTAINS(add_request_rule(two, "git", true), "every binary of the rule git");
    ASSERT_CONTAINS(add_request_rule(two, "web", true), "deny_rules");
}

#define MCP(keys) \
    ENDPOINT("host: a.test, port: 443, protocol: mcp, rules: [allow: {method: ping}]" keys)

TEST(an_added_endpoint_brings_its_protocols_options_but_changes_none)
{
    const char *fuller = MCP(", mcp: {max_body_bytes: 9}, request_body_credential_rewrite: true");

    ASSERT_POLICY(add(MCP(""), fuller), fuller);
    ASSERT_POLICY(add(fuller, MCP(", mcp: {allow_all_known_mcp_methods: true}")), fuller);
    ASSERT_CONTAINS(text_join(&fixture_arena, warnings.items, warnings.count, "\n"),
                    "keeps its protocol's options");
}
