#include "policy/protocol.h"

#include "base/text.h"

const char *const protocol_words[PROTOCOL_COUNT] = {
    [PROTOCOL_NONE] = "",
    [PROTOCOL_TCP] = "tcp",
    [PROTOCOL_SQL] = "sql",
    [PROTOCOL_REST] = "rest",
    [PROTOCOL_JSON_RPC] = "json-rpc",
    [PROTOCOL_MCP] = "mcp",
    [PROTOCOL_GRAPHQL] = "graphql",
    [PROTOCOL_WEBSOCKET] = "websocket",
};

enum protocol
protocol_of(const NetworkEndpoint *endpoint)
{
    for (enum protocol protocol = 0; protocol < PROTOCOL_COUNT; protocol++) {
        if (text_equal(endpoint->protocol, protocol_words[protocol]))
            return protocol;
    }
    return PROTOCOL_NONE;
}

bool
protocol_is_rpc(enum protocol protocol)
{
    return protocol == PROTOCOL_JSON_RPC || protocol == PROTOCOL_MCP;
}

bool
protocol_reads_bodies(enum protocol protocol)
{
    return protocol_is_rpc(protocol) || protocol == PROTOCOL_GRAPHQL;
}

bool
protocol_checks_tool_names(const NetworkEndpoint *endpoint)
{
    const McpOptions *options = endpoint->mcp;

    return options == NULL || options->optional_strict_tool_names_case == 0 ||
           options->strict_tool_names;
}

bool
protocol_allows_all_methods(const NetworkEndpoint *endpoint)
{
    return endpoint->mcp != NULL && endpoint->mcp->allow_all_known_mcp_methods;
}

L7Allow
protocol_rule_of(const L7DenyRule *deny)
{
    L7Allow rule = L7_ALLOW__INIT;

    rule.method = deny->method;
    rule.path = deny->path;
    rule.command = deny->command;
    rule.operation_type = deny->operation_type;
    rule.operation_name = deny->operation_name;
    rule.fields = deny->fields;
    rule.n_fields = deny->n_fields;

    /* The entries of all four maps differ only in name. */
    rule.query = (void *)deny->query;
    rule.n_query = deny->n_query;
    rule.params = (void *)deny->params;
    rule.n_params = deny->n_params;
    return rule;
}
