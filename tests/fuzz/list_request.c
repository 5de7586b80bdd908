/* Libraries: gateway */
#include <assert.h>

#include "gateway/api/page.h"
#include "gateway/sandbox/metadata.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    const char *text = arena_copy(&arena, data, size);
    struct selector selector;
    struct page page;
    struct error error;

    if (selector_parse(&selector, &arena, text, &error) == 0) {
        bool all_negated = true;

        for (size_t i = 0; i < selector.count; i++)
            all_negated &= selector.terms[i].negated;
        assert(selector_matches(&selector, NULL, 0) == all_negated);
    }
    if (page_open(&page, &arena, 0, text, &error) == 0)
        assert(page.count == 0 && !page_is_full(&page));
    return 0;
}
