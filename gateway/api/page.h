/*
 * One page of a list. The handler offers every matching item in rising order of a position, which
 * is any number above 0 that an item keeps for life; so items that come or go between two pages
 * make none of the others repeat or go missing. Pure.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define PAGE_DEFAULT_SIZE 100
#define PAGE_MAX_SIZE 1000

/* Clients take replies of up to 4 MiB. */
#define PAGE_MAX_BYTES (3 * MIB)

struct page {
    void **items;
    size_t count;
    const char *next_token; /* "" if nothing is left; else the page is full, and takes no more */

    struct arena *arena;
    size_t capacity;
    size_t bytes;
    uint64_t skip;
    uint64_t last_position;
};

int page_open(struct page *, struct arena *, int32_t size, const char *token, struct error *);

/* Whether the item belongs on this page. If so, page_add must follow. */
bool page_wants(struct page *, uint64_t position);
void page_add(struct page *, void *message);

static inline bool
page_is_full(const struct page *page)
{
    return page->next_token[0] != '\0';
}
