#include "gateway/api/page.h"

#include <inttypes.h>
#include <protobuf-c/protobuf-c.h>

#include "base/number.h"
#include "base/text.h"

int
page_open(struct page *page, struct arena *arena, int32_t size, const char *token,
          struct error *error)
{
    *page = (struct page){ .arena = arena, .next_token = "" };
    if (size < 0)
        return error_invalid(error, "page_size", "must not be negative");

    /* "@N" is an older client's offset (proto/dialect.h). */
    if (!text_empty(token) &&
        ((token[0] != '@' && token[0] != 'p') ||
         number_parse(token + 1, 0, UINT64_MAX,
                      token[0] == '@' ? &page->skip : &page->last_position, error) < 0))
        return error_invalid(error, "page_token", "not one that this gateway gave out");

    page->capacity = size == 0 ? PAGE_DEFAULT_SIZE : MIN((size_t)size, PAGE_MAX_SIZE);
    page->items = arena_alloc(arena, page->capacity, sizeof(*page->items));
    return 0;
}

bool
page_wants(struct page *page, uint64_t position)
{
    if (position <= page->last_position || page_is_full(page))
        return false;
    if (page->skip > 0) {
        page->skip--;
        return false;
    }
    if (page->count == page->capacity || page->bytes > PAGE_MAX_BYTES) {
        page->next_token = arena_printf(page->arena, "p%" PRIu64, page->last_position);
        return false;
    }
    page->last_position = position;
    return true;
}

void
page_add(struct page *page, void *message)
{
    page->items[page->count++] = message;
    page->bytes += protobuf_c_message_get_packed_size(message);
}
