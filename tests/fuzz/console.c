/* Libraries: drivers */
#include "drivers/vm/console.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *cause = console_cause(&arena, arena_copy(&arena, data, size));

    assert(strpbrk(cause, "\r\n\033") == NULL);
    return 0;
}
