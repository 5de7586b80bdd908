/* Libraries: base */
#include <assert.h>

#include "base/arena.h"
#include "base/number.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);
    struct error error;
    uint64_t value;

    if (number_parse(text, 0, UINT64_MAX, &value, &error) == 0)
        assert(value == strtoull(text, NULL, 10));
    if (number_parse_bytes(text, &value, &error) == 0)
        assert(value <= INT64_MAX);
    if (number_parse_cpu(text, &value, &error) == 0)
        assert(value <= INT64_MAX);
    if (number_parse_duration(text, &value, &error) == 0)
        assert(value <= INT64_MAX);
    return 0;
}
