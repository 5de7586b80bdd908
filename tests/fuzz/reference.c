/* Libraries: drivers */
#include "drivers/image/reference.h"

#include <assert.h>
#include <stdint.h>

#include "base/text.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct reference first, second;
    struct error error;

    if (reference_parse(&first, &arena, arena_copy(&arena, data, size), &error) < 0)
        return 0;

    assert(strpbrk(first.full, " %?#&\r\n") == NULL && strstr(first.repository, "..") == NULL);
    assert(reference_parse(&second, &arena, first.full, &error) == 0);
    assert(text_equal(first.full, second.full));
    return 0;
}
