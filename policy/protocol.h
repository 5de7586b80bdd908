/* What an endpoint's `protocol` stands for. */
#pragma once

#include <stdbool.h>

#include "proto/messages.h"

/* From PROTOCOL_REST on, requests are judged. Of two that fit one equally, the later reads it. */
enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_TCP,
    PROTOCOL_SQL,
    PROTOCOL_REST,
    PROTOCOL_JSON_RPC,
    PROTOCOL_MCP,
    PROTOCOL_GRAPHQL,
    PROTOCOL_WEBSOCKET,
};

#define PROTOCOL_COUNT (PROTOCOL_WEBSOCKET + 1)

/* The method by which rules mean the messages that a client sends on a WebSocket. */
#define PROTOCOL_MESSAGE_METHOD "WEBSOCKET_TEXT"

#define PROTOCOL_TOOL_METHOD "tools/call"

#define PROTOCOL_DEFAULT_BODY_SIZE (64 * KIB)
#define PROTOCOL_MAX_BODY_SIZE (16 * MIB)

extern const char *const protocol_words[PROTOCOL_COUNT];

/* PROTOCOL_NONE for a word that is not one of them. */
enum protocol protocol_of(const NetworkEndpoint *);

/* Whether its rules are about JSON-RPC's methods, and not HTTP's. */
bool protocol_is_rpc(enum protocol);

/* Whether a request's body decides. */
bool protocol_reads_bodies(enum protocol);

/* The options under `mcp`, with their defaults. */
bool protocol_checks_tool_names(const NetworkEndpoint *);
bool protocol_allows_all_methods(const NetworkEndpoint *);

/* A deny rule as the allow rule that matches the same. It points into the original. */
L7Allow protocol_rule_of(const L7DenyRule *);
