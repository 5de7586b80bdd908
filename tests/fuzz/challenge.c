/* Libraries: drivers */
#include "drivers/image/challenge.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct challenge challenge = challenge_parse(&arena, arena_copy(&arena, data, size));

    assert(strlen(challenge.realm) + strlen(challenge.service) <= size);
    return 0;
}
