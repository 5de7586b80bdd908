/* All that there is to say of one item, as rows of a given width. Nothing is cut off. */
#pragma once

#include "base/buffer.h"
#include "cli/output.h"
#include "cli/term/item.h"

/* The cells before each row's text. Only our own labels go there, so no text can pass for one. */
#define SHEET_MARGIN 10

struct sheet_row {
    const char *label; /* "" on all rows of a field but its first */
    const char *text;  /* `size` bytes of it */
    uint32_t size;
    enum style style;
};

/* A zeroed one is empty and ready. */
struct sheet {
    struct arena arena;
    struct buffer rows;
    uint64_t serial;
    int width;

    const char *title;
    bool is_partial; /* this release cannot show all of the item */
};

/* Does nothing if it has that item at that width. The item may be NULL. */
void sheet_fill(struct sheet *, const struct item *, int width);

size_t sheet_count(const struct sheet *);
const struct sheet_row *sheet_row(const struct sheet *, size_t index);

void sheet_free(struct sheet *);
