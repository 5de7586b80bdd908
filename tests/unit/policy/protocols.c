/* The keys of the protocols beyond REST: what loads, what is refused, and how it is written. */
#include "tests/unit/policy/fixture.h"

#define AT(protocol, keys) \
    ENDPOINT("host: api.test, port: 443, enforcement: enforce, protocol: " protocol ", " keys)

TEST(every_key_survives_being_written_and_read)
{
    static const char *const files[][2] = {
        { AT("mcp", "mcp: {max_body_bytes: 9, strict_tool_names: false, versions: [2025-11-25]}, "
                    "rules: [allow: {method: tools/call, params: {name: {any: [a, b]}}}]"),
          "mcp:\n        max_body_bytes: 9\n        versions:" },
        { AT("mcp", "mcp: {allow_all_known_mcp_methods: true}, deny_rules: [tool: rm]"),
          "tool: rm" },
        { AT("mcp", "json_rpc: {max_body_bytes: 9}, rules: [allow: {method: ping}]"), "mcp:\n" },
        { AT("json-rpc", "json_rpc: {max_body_bytes: 9}, rules: [allow: {method: eth_Call}]"),
          "method: eth_Call" },
        { AT("graphql", "graphql_max_body_bytes: 9, persisted_queries: allow_registered, "
                        "graphql_persisted_queries: {b: {operation_type: query}, a: "
                        "{operation_type: Mutation, operation_name: A, fields: [x]}}, "
                        "rules: [allow: {operation_type: QUERY, fields: [a, b]}]"),
          "operation_type: mutation" },
        { AT("websocket", "websocket_credential_rewrite: true, allow_uninspected_credentials: "
                          "true, rules: [allow: {method: websocket_text, path: /a}]"),
          "method: WEBSOCKET_TEXT" },
        { ENDPOINT("host: db.test, port: 1, protocol: sql, rules: [allow: {command: SELECT}]"),
          "command: SELECT" },
    };

    for (size_t i = 0; i < COUNT(files); i++) {
        const SandboxPolicy *policy = parsed(files[i][0]);

        ASSERT_CONTAINS(formatted(policy), files[i][1]);
        ASSERT_TEXT(hash_of(parsed(formatted(policy))), hash_of(policy));
    }
}

TEST(a_key_that_would_not_be_applied_is_refused)
{
    static const char *const files[][2] = {
        { AT("grapql", "access: full"), "did you mean \"graphql\"?" },
        { AT("mcp", "access: full"), "access: means nothing in protocol mcp" },
        { AT("mcp", "path: /mcp"), "protocol mcp needs rules" },
        { AT("mcp", "rules: [allow: {tool: a}]"), "allow.method: is required" },
        { AT("mcp", "rules: [allow: {method: ping, tool: a}]"), "must be tools/call" },
        { AT("mcp", "rules: [allow: {method: ping, path: /a}]"), "path: has no effect" },
        { AT("mcp", "rules: [allow: {method: tools/call, params: {b: c}}]"), "arguments are not" },
        { AT("mcp", "rules: [allow: {tool: a, params: {name: b}}]"), "keep one" },
        { AT("mcp", "mcp: {versions: [latest]}"), "is not a revision of MCP" },
        { AT("mcp", "mcp: {strict_tool_names: false}, "
                    "rules: [allow: {method: tools/call, tool: a*}]"),
          "needs mcp.strict_tool_names" },
        { AT("mcp", "mcp: {strict_tool_names: false}, "
                    "rules: [allow: {method: tools/call, tool: '{a,b}'}]"),
          "needs mcp.strict_tool_names" },
        { AT("json-rpc", "rules: [allow: {method: '{a,b}'}]"), "is not one method" },
        { AT("mcp", "mcp: {allow_all_known_mcp_methods: true}, tls: skip"), "hides the requests" },
        { AT("json-rpc", "rules: [allow: {method: eth_*}]"), "is not one method" },
        { AT("json-rpc", "rules: [allow: {method: a, tool: b}]"), "\"protocol: mcp\"" },
        { AT("json-rpc", "json_rpc: {max_bytes: 1}"), "max_body_bytes" },
        { AT("graphql", "rules: [allow: {fields: [a]}]"), "operation_type: is required" },
        { AT("graphql", "rules: [allow: {operation_type: querry}]"), "did you mean" },
        { AT("graphql", "access: full, graphql_max_body_bytes: 99999999"), "16777216" },
        { AT("websocket", "rules: [allow: {method: GET, path: /, operation_type: query}]"),
          "make it two rules" },
        { AT("rest", "rules: [allow: {method: WEBSOCKET_TEXT, path: /}]"), "protocol: websocket" },
        { AT("rest", "access: full, deny_rules: [operation_type: query]"), "protocol: graphql" },
        { AT("tcp", "request_body_credential_rewrite: true"), "protocol: rest" },
        { AT("sql", "access: full"), "cannot be enforced" },
        { ENDPOINT("host: db.test, port: 1, protocol: sql, credential_signing: sigv4, "
                   "signing_service: s3"),
          "needs requests to be read" },
    };

    for (size_t i = 0; i < COUNT(files); i++)
        ASSERT_CONTAINS(refusal_of(files[i][0]), files[i][1]);
}

TEST(a_permission_that_is_never_used_draws_a_warning)
{
    ASSERT_CONTAINS(warnings_of(AT("tcp", "allow_uninspected_credentials: true")),
                    "never gets a secret");
    ASSERT_CONTAINS(
        warnings_of(AT("graphql", "access: full, request_body_credential_rewrite: true")),
        "in a header");
}

TEST(a_rule_that_makes_another_idle_draws_a_warning)
{
    ASSERT_CONTAINS(warnings_of(AT("mcp", "rules: [allow: {method: tools/*}, "
                                          "allow: {method: tools/call, tool: a}]")),
                    "limit nothing");
}
