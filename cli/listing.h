/* Prints what a paged List call yields, as a table or as a document. */
#pragma once

#include "cli/context.h"
#include "cli/output.h"

/* The request has page_size and page_token; the reply has next_page_token, and its items first. */
struct listing {
    struct method method;
    const char *titles; /* as for grid_start */
    const char *none;   /* printed in place of an empty table */

    void (*row)(struct grid *, const void *item);
    json_t *(*document)(struct context *, const void *item);
};

/* --limit and --offset, which listing_print heeds: as rows of a table, and as a whole one. */
/* clang-format off */
#define LISTING_FLAGS \
    { "limit", 0, "N", NULL, "Show at most so many" }, \
    { "offset", 0, "N", NULL, "Skip so many first" }
/* clang-format on */
extern const struct flag listing_flags[];

int listing_print(struct context *, const struct listing *, ProtobufCMessage *request,
                  struct error *);
