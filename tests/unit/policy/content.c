/* Decisions on bodies and messages. In these tests' JSON, ' stands for ". */
#include "tests/unit/policy/fixture.h"

#define AT(protocol, keys) \
    "{host: api.test, port: 443, enforcement: enforce, protocol: " protocol ", " keys "}"
#define POLICY(endpoints) RULES RULE("web", endpoints)

#define QUERIES POLICY(AT("graphql", "access: read-only"))
#define TOOL(name) "{'id':1,'method':'tools/call','params':{'name':'" name "'}}"

static struct policy_decision
decide(const char *yaml, const char *method, const char *url, struct policy_content content,
       const char *json)
{
    struct policy_connection connection = { .host = "api.test", .port = 443, .binary = CURL };
    char *text = arena_strdup(&fixture_arena, json != NULL ? json : "");
    struct slice body = { (uint8_t *)text, strlen(text) };
    struct target target;
    struct error error;

    for (char *at = text; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    content.body = json != NULL ? &body : NULL;
    if (content.type == NULL)
        content.type = "application/json; charset=UTF-8";

    CU_ASSERT_FATAL(target_parse(&fixture_arena, url, strlen(url), &target, &error) == 0);
    return policy_decide_content(compiled(yaml), &connection, method, &target, &content);
}

#define WITH(...) ((struct policy_content){ __VA_ARGS__ })
#define ON_WEBSOCKET .is_upgrade = true, .is_message = true
#define POST(yaml, json) decide(yaml, "POST", "/", WITH(0), json)
#define GET(yaml, url) decide(yaml, "GET", url, WITH(0), "")
#define UPGRADE(yaml, url) decide(yaml, "GET", url, WITH(.is_upgrade = true), NULL)
#define MESSAGE(yaml, json) decide(yaml, "GET", "/", WITH(ON_WEBSOCKET), json)

#define ASSERT_ALLOWED(decision) CU_ASSERT_EQUAL((decision).verdict, POLICY_ALLOW)
#define ASSERT_DENIED(asked, words)                     \
    do {                                                \
        struct policy_decision decision = asked;        \
        CU_ASSERT_EQUAL(decision.verdict, POLICY_DENY); \
        ASSERT_CONTAINS(decision.reason, words);        \
    } while (0)

TEST(an_allow_rule_needs_every_field_and_a_deny_rule_one)
{
    const char *yaml = POLICY(AT("graphql", "rules: [allow: {operation_type: query}, allow: "
                                            "{operation_type: mutation, operation_name: Do*, "
                                            "fields: [add*]}], deny_rules: [{operation_type: "
                                            "'*', fields: [secret]}]"));

    ASSERT_ALLOWED(POST(yaml, "{'query':'mutation DoIt { addA addB }','variables':{'n':1e30}}"));
    ASSERT_DENIED(POST(yaml, "{'query':'mutation DoIt { addA addB: drop }'}"),
                  "rule web does not allow graphql mutation DoIt { addA drop }");
    ASSERT_DENIED(POST(yaml, "{'query':'mutation { addA }'}"), "does not allow");
    ASSERT_DENIED(POST(yaml, "[{'query':'{ a }'},{'query':'{ a \\u0073ecret }'}]"), "deny rule");
}

TEST(json_that_can_be_read_in_two_ways_is_denied)
{
    ASSERT_DENIED(POST(QUERIES, "{'query':'mutation { a }','quer\\u0079':'{ a }'}"), "second time");
    ASSERT_DENIED(POST(QUERIES, "{'query':'{ a }','QUERY':'mutation { a }'}"), "would take");
    ASSERT_DENIED(POST(QUERIES, "{'query':'{ a }','exten\xc5\xbfions':{}}"), "would take");
    ASSERT_DENIED(POST(QUERIES, "{'query':'{ a }\\u0000 b'}"), "NUL");
    ASSERT_DENIED(POST(QUERIES, "{'query':'{ a }'}{'query':'mutation { a }'}"), "not a JSON");
    ASSERT_DENIED(POST(QUERIES, "[[{'query':'{ a }'}]]"), "no query");
    ASSERT_DENIED(POST(QUERIES, "{'query':'{ a }','_json':[{'query':'mutation { a }'}]}"), "Rails");
    ASSERT_DENIED(POST(QUERIES, "[]"), "batch");
    ASSERT_DENIED(POST(QUERIES, ""), "not a JSON");
}

TEST(a_body_must_say_that_it_is_plain_json)
{
    static const char *const types[] = { "", "application/x-www-form-urlencoded",
                                         "application/json; charset=utf-7",
                                         "application/json, application/graphql" };
    const char *json = "{'query':'{ a }'}";

    for (size_t i = 0; i < COUNT(types); i++)
        ASSERT_DENIED(decide(QUERIES, "POST", "/", WITH(.type = types[i]), json), "Content-Type");
    ASSERT_DENIED(decide(QUERIES, "POST", "/", WITH(.encoding = "gzip"), json), "compressed");
}

TEST(the_url_and_the_body_cannot_disagree)
{
    const char *json = "{'query':'query A { a } mutation B { b }','operationName':'A'}";

    ASSERT_ALLOWED(GET(QUERIES, "/?query=%7B+a+%7D&variables=%7B%7D"));
    ASSERT_DENIED(GET(QUERIES, "/?query=mutation%7Ba%7D"), "does not allow");
    ASSERT_DENIED(GET(QUERIES, "/?query=%7Ba%7D&query=b"), "twice");
    ASSERT_DENIED(GET(QUERIES, "/?query=%7Ba%7D&query%5B%5D=b"), "spelling");
    ASSERT_DENIED(GET(QUERIES, "/?a=b;query=c&query=%7Ba%7D"), "cut");
    ASSERT_DENIED(decide(QUERIES, "GET", "/?query=%7Ba%7D", WITH(0), json), "only a POST");
    ASSERT_ALLOWED(decide(QUERIES, "POST", "/?operationName=A", WITH(0), json));
    ASSERT_DENIED(decide(QUERIES, "POST", "/?operationName=B", WITH(0), json), "in its URL");
    ASSERT_DENIED(decide(QUERIES, "POST", "/?query=b", WITH(0), json), "in its URL");
    ASSERT_DENIED(decide(QUERIES, "POST", "/?_json[][query]=b", WITH(0), json), "in its URL");
}

TEST(an_upgrade_cannot_carry_a_query_past_the_rules)
{
    const char *both =
        POLICY(AT("graphql", "access: read-only") ", " AT("websocket", "access: read-only"));
    const char *messages = POLICY(AT("websocket", "rules: [allow: {method: GET, path: /}, "
                                                  "allow: {operation_type: subscription}]"));

    ASSERT_DENIED(UPGRADE(both, "/?query=mutation%7Ba%7D"), "read as a GraphQL request");
    ASSERT_DENIED(UPGRADE(messages, "/?query=%7Ba%7D"), "read as a GraphQL request");
    ASSERT_ALLOWED(UPGRADE(both, "/?token=a"));
    ASSERT_ALLOWED(UPGRADE(POLICY(AT("websocket", "access: read-only")), "/?query=a"));
}

#define HASH(hash) "'extensions':{'persistedQuery':{'version':1,'sha256Hash':'" hash "'}}"

TEST(a_persisted_query_is_judged_by_the_policys_list)
{
    const char *yaml = POLICY(AT("graphql", "access: read-only, persisted_queries: "
                                            "allow_registered, graphql_persisted_queries: {q: "
                                            "{operation_type: query, operation_name: Q}, m: "
                                            "{operation_type: mutation}}"));

    ASSERT_ALLOWED(POST(yaml, "{" HASH("q") "}"));
    ASSERT_DENIED(POST(yaml, "{'id':'m'}"), "does not allow graphql mutation");
    ASSERT_DENIED(POST(yaml, "{'id':'q','operationName':'M'}"), "persisted query q");
    ASSERT_DENIED(POST(yaml, "{'id':'q','documentId':'m'}"), "two persisted");
    ASSERT_DENIED(POST(QUERIES, "{'id':'q'}"), "persisted query q");
    ASSERT_DENIED(POST(yaml, "{'query':'{ a }'," HASH("m") "}"), "mutation");
    ASSERT_ALLOWED(
        POST(QUERIES, "{'query':'{__typename}'," HASH(
                          "ecf4edb46db40b5132295c0291d62fb65d6759a9eedfa4d5d612dd5ec54a6b38") "}"));
}

TEST(a_rest_rule_for_the_host_does_not_open_its_graphql_path)
{
    const char *yaml =
        POLICY(AT("rest", "access: full") ", " AT("graphql", "path: /graphql, access: read-only"));
    const char *json = "{'query':'mutation { a }'}";

    CU_ASSERT_EQUAL(decide(yaml, "POST", "/issues", WITH(0), NULL).reading.body_limit, 0);
    CU_ASSERT_EQUAL(decide(yaml, "POST", "/graphql", WITH(0), NULL).reading.body_limit, 65536);
    ASSERT_DENIED(decide(yaml, "POST", "/graphql", WITH(0), json), "does not allow");
    ASSERT_DENIED(decide(yaml, "POST", "/GraphQL/", WITH(0), json), "does not allow");
    ASSERT_DENIED(UPGRADE(yaml, "/graphql"), "protocol: websocket");
}

TEST(however_the_policy_spells_that_path)
{
    static const char *const files[] = {
        POLICY(AT("rest", "access: full") ", " AT("graphql", "path: /GraphQL, access: read-only")),
        POLICY(AT("rest", "access: full") ", " AT("graphql", "path: /graphql/, access: read-only")),
        POLICY(
            AT("rest", "access: full") ", " AT("graphql", "path: /graphql/**, access: read-only")),
    };
    const char *json = "{'query':'mutation { a }'}";

    for (size_t i = 0; i < COUNT(files); i++) {
        ASSERT_DENIED(decide(files[i], "POST", "/graphql", WITH(0), json), "does not allow");
        ASSERT_ALLOWED(decide(files[i], "POST", "/graphqls", WITH(0), json));
    }
}

TEST(an_audit_does_not_reach_beyond_its_path)
{
    const char *yaml = POLICY(
        AT("rest", "access: read-only") ", {host: api.test, port: 443, "
                                        "protocol: graphql, path: /graphql, access: read-only}");

    ASSERT_DENIED(decide(yaml, "POST", "/GraphQL", WITH(0), "{'query':'mutation { a }'}"), "POST");
}

#define IN_BODIES ", request_body_credential_rewrite: true"

TEST(no_secret_goes_where_the_protocol_has_the_server_repeat_it)
{
    const char *calls = POLICY(AT("rest", "access: full" IN_BODIES) ", " AT(
        "json-rpc", "path: /rpc, rules: [allow: {method: a}]" IN_BODIES));
    const char *messages = POLICY(AT("websocket", "websocket_credential_rewrite: true, "
                                                  "rules: [allow: {operation_type: query}]"));
    const char *operation = "{'type':'subscribe','payload':{'query':'{ a }'}}";

    CU_ASSERT(POST(calls, "{}").reading.rewrites_body);
    CU_ASSERT_FALSE(decide(calls, "POST", "/rpc", WITH(0), "{'method':'a'}").reading.rewrites_body);
    CU_ASSERT(MESSAGE(messages, "{'type':'connection_init'}").reading.rewrites_messages);
    CU_ASSERT_FALSE(MESSAGE(messages, "{'type':'ping'}").reading.rewrites_messages);
    CU_ASSERT_FALSE(MESSAGE(messages, operation).reading.rewrites_messages);
}

TEST(an_audit_lets_a_call_pass_but_not_what_cannot_be_read)
{
    const char *yaml = ENDPOINT("host: api.test, port: 443, protocol: graphql, access: read-only");

    CU_ASSERT_EQUAL(POST(yaml, "[{'query':'mutation{a}'},{'query':'{a}'}]").verdict, POLICY_AUDIT);
    ASSERT_DENIED(POST(yaml, "{"), "cannot be judged as graphql");
}

TEST(json_rpc_goes_by_each_method_of_a_batch)
{
    const char *yaml =
        POLICY(AT("json-rpc", "rules: [allow: {method: '*'}], deny_rules: [method: a.drop]"));

    ASSERT_ALLOWED(POST(yaml, "[{'method':'a/b'},{'method':'c','params':['\\u0000']}]"));
    ASSERT_DENIED(POST(yaml, "[{'method':'b'},{'method':'a.Drop'}]"), "json-rpc a.Drop matches");
    ASSERT_DENIED(POST(yaml, "{'id':1,'result':2}"), "names no method");
    ASSERT_DENIED(decide(yaml, "POST", "/?method=a.drop", WITH(0), "{'method':'b'}"), "its URL");
    ASSERT_DENIED(GET(yaml, "/"), "does not use this method");
}

TEST(mcp_goes_by_methods_and_tools)
{
    const char *yaml = POLICY(AT("mcp", "mcp: {allow_all_known_mcp_methods: true}, rules: [allow: "
                                        "{tool: get_*}], deny_rules: [tool: {any: [get_key]}]"));

    ASSERT_ALLOWED(POST(yaml, "{'method':'prompts/get','params':{'name':'get_key'}}"));
    ASSERT_ALLOWED(POST(yaml, TOOL("get_time")));
    ASSERT_ALLOWED(POST(yaml, "{'id':1,'result':{}}"));
    ASSERT_ALLOWED(GET(yaml, "/"));
    ASSERT_DENIED(POST(yaml, TOOL("send")), "does not allow mcp tools/call send");
    ASSERT_DENIED(POST(yaml, "[{'id':1,'result':{}}," TOOL("get_key") "]"), "deny rule");
    ASSERT_DENIED(POST(yaml, TOOL("get_key ")), "strict_tool_names");
    ASSERT_DENIED(POST(yaml, "{'method':'Tools/Call','params':{'name':'send'}}"), "send");
    ASSERT_DENIED(POST(yaml, "{'method':'tools/call','params':['send']}"), "without naming");
    ASSERT_DENIED(decide(yaml, "POST", "/", WITH(.mcp_name = "send"), TOOL("get_a")), "Mcp-Name");
}

TEST(mcp_versions_bind_all_but_initialize)
{
    const char *yaml =
        POLICY(AT("mcp", "mcp: {allow_all_known_mcp_methods: true, versions: [2025-11-25]}"));

    ASSERT_ALLOWED(decide(yaml, "POST", "/", WITH(.mcp_version = ""), "{'method':'initialize'}"));
    ASSERT_ALLOWED(decide(yaml, "POST", "/", WITH(.mcp_version = "2025-11-25"), TOOL("a")));
    ASSERT_DENIED(decide(yaml, "POST", "/", WITH(.mcp_version = ""), TOOL("a")), "2025-03-26");
    ASSERT_DENIED(decide(yaml, "GET", "/", WITH(.mcp_version = "2025-06-18"), ""), "2025-06-18");
}

TEST(a_websocket_has_rules_for_opening_and_for_sending)
{
    const char *listening = POLICY(AT("websocket", "access: read-only"));
    const char *talking = POLICY(AT("websocket", "access: read-write"));

    CU_ASSERT(UPGRADE(listening, "/").reading.judges_messages);
    ASSERT_ALLOWED(UPGRADE(listening, "/"));
    ASSERT_DENIED(MESSAGE(listening, NULL), "does not allow WEBSOCKET_TEXT /");
    ASSERT_DENIED(GET(talking, "/"), "only WebSockets");
    ASSERT_ALLOWED(MESSAGE(talking, NULL));
    CU_ASSERT_EQUAL(MESSAGE(talking, NULL).reading.body_limit, 0);
    CU_ASSERT_FALSE(UPGRADE(POLICY(AT("rest", "access: full")), "/").reading.judges_messages);
}

TEST(graphql_rules_apply_to_the_messages_of_a_websocket)
{
    const char *yaml = POLICY(AT("websocket", "rules: [allow: {method: GET, path: /}, "
                                              "allow: {operation_type: subscription}]"));

    ASSERT_ALLOWED(MESSAGE(yaml, "{'type':'connection_init','payload':{}}"));
    ASSERT_ALLOWED(MESSAGE(yaml, "{'type':'start','payload':{'query':'subscription { a }'}}"));
    ASSERT_DENIED(MESSAGE(yaml, "{'type':'subscribe','payload':{'query':'{ a }'}}"), "query { a }");
    ASSERT_DENIED(MESSAGE(yaml, "{'type':'next'}"), "\"type\"");
    ASSERT_DENIED(
        decide(yaml, "GET", "/", WITH(ON_WEBSOCKET, .is_binary = true), "{'type':'ping'}"),
        "binary");
}
