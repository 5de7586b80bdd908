/* Libraries: cli */
#include <stdint.h>

#include "cli/image/ignore.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct ignore ignore;
    struct error error;

    if (ignore_parse(&ignore, &arena, arena_copy(&arena, data, size), &error) == 0 &&
        ignore_excludes(&ignore, "a/b.c"))
        (void)ignore_may_spare_below(&ignore, "a/b.c");
    return 0;
}
