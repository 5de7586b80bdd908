/* Libraries: base */
#include <assert.h>
#include <stdint.h>

#include "base/mount_list.h"
#include "base/path.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct mount_list list;
    struct error error;

    if (mount_list_parse(&list, &arena, arena_copy(&arena, data, size), &error) < 0)
        return 0;

    assert(list.count <= MOUNT_LIST_MAX);
    for (size_t i = 0; i < list.count; i++)
        assert(list.items[i].host[0] == '/' && !path_overlaps(list.items[i].destination, "/dev"));
    return 0;
}
