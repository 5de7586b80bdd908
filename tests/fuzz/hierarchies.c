/* Libraries: drivers */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "drivers/local/hierarchies.h"

/* The input is the list of mounts, a NUL, and the process's cgroups. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *mounts = arena_copy(&arena, data, size);
    const char *membership = mounts + MIN(strlen(mounts) + 1, size);
    struct hierarchies found = hierarchies_find(&arena, mounts, membership);

    for (size_t i = 0; i < found.count; i++)
        assert(found.items[i].folder != NULL && found.items[i].controllers != 0);
    return 0;
}
