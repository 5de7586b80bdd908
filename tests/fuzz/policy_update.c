/* Libraries: policy */
#include <assert.h>

#include "policy/decide.h"
#include "proto/wire.h"

static const char start[] =
    "version: 1\n"
    "network_policies:\n"
    "  a:\n"
    "    binaries: [path: /a, path: /b]\n"
    "    endpoints: [{host: a, ports: [1, 2], protocol: rest, access: full}, {host: b, port: 1}]\n";

/* The input is an UpdateConfigRequest, whose operations apply to its policy or else to ours. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings warnings = { 0 };
    struct error error;

    const UpdateConfigRequest *request = wire_unpack(&update_config_request__descriptor,
                                                     (struct slice){ data, size }, &arena, &error);
    if (request == NULL)
        return 0;

    struct slice text = { (const uint8_t *)start, sizeof(start) - 1 };
    const SandboxPolicy *policy = request->policy != NULL
                                      ? policy_accept(&arena, request->policy, &warnings, &error)
                                      : policy_parse(&arena, "f", text, NULL, &error);
    if (policy == NULL)
        return 0;

    const SandboxPolicy *merged = policy_merge(&arena, policy, request->merge_operations,
                                               request->n_merge_operations, &warnings, &error);
    if (merged != NULL) {
        assert(policy_replace(&arena, policy, merged, &error) != NULL);
        assert(policy_compile(&arena, merged, NULL, &error) != NULL);
    }
    return 0;
}
