/* Libraries: policy */
#include "policy/policy.h"
#include "policy/shorthand.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static shorthand_parser *const parsers[] = {
        shorthand_add_endpoint, shorthand_remove_endpoint, shorthand_remove_rule,
        shorthand_add_allow,    shorthand_add_deny,
    };
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);
    const SandboxPolicy *policy = policy_default(&arena);
    struct error error;

    for (size_t i = 0; i < COUNT(parsers); i++) {
        PolicyMergeOperation *operation = parsers[i](&arena, text, &error);

        if (operation != NULL)
            (void)policy_merge(&arena, policy, &operation, 1, NULL, &error);
    }
    return 0;
}
