/* Libraries: policy */
#include <assert.h>

#include "base/text.h"
#include "policy/decide.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings warnings = { 0 };
    struct error error;

    SandboxPolicy *policy =
        policy_parse(&arena, "f", (struct slice){ data, size }, &warnings, &error);
    if (policy == NULL) {
        assert(text_after(error.message, "f:") != NULL);
        return 0;
    }

    const char *text = policy_format(&arena, policy);
    struct slice written = { (const uint8_t *)text, strlen(text) };
    SandboxPolicy *again = policy_parse(&arena, "f", written, NULL, &error);
    assert(again != NULL && text_equal(policy_format(&arena, again), text));
    assert(policy_compile(&arena, policy, NULL, &error) != NULL);
    return 0;
}
