/* Libraries: policy */
#include <assert.h>

#include "base/text.h"
#include "policy/calls.h"

static void
read_as(enum protocol protocol, const char *method, const char *url, struct slice body)
{
    cleanup_arena struct arena arena = { 0 };
    const struct policy_content content = { .body = &body, .type = "application/json" };
    struct calls calls = { .arena = &arena };
    struct target target;
    struct error error;

    if (target_parse(&arena, url, strlen(url), &target, &error) < 0 ||
        calls_read(protocol, method, &target, &content, &calls, &error) < 0)
        return;

    /* Only these two have traffic that no rule needs to allow. */
    assert(calls.count > 0 || protocol == PROTOCOL_MCP || protocol == PROTOCOL_WEBSOCKET);
    for (size_t i = 0; i < calls.count; i++)
        assert(text_empty(calls.items[i].method) == (calls.items[i].persisted != NULL));
}

/* The input as a body of each protocol, as the value of each key that matters, and as a query. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const surroundings[][2] = {
        { "", "" },
        { "[{\"query\":\"{a}\",\"method\":\"a\"},", "]" },
        { "{\"query\":\"", "\"}" },
        { "{\"extensions\":{\"persistedQuery\":{\"sha256Hash\":", "}}}" },
        { "{\"method\":\"tools/call\",\"params\":{\"name\":", "}}" },
        { "{\"type\":\"start\",\"payload\":{\"query\":\"{a}\"", "}}" },
    };
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);

    for (size_t i = 0; i < COUNT(surroundings); i++) {
        const char *json =
            arena_printf(&arena, "%s%s%s", surroundings[i][0], text, surroundings[i][1]);

        for (enum protocol protocol = PROTOCOL_JSON_RPC; protocol < PROTOCOL_COUNT; protocol++)
            read_as(protocol, "POST", "/", (struct slice){ (const uint8_t *)json, strlen(json) });
    }
    read_as(PROTOCOL_GRAPHQL, "GET", arena_printf(&arena, "/?query=%s", text), (struct slice){ 0 });
    return 0;
}
