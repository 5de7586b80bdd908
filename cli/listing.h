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
    void (*print)(const void *item); /* in place of `titles` and `row`, for items of many lines */
    json_t *(*document)(struct context *, const void *item);

    /* If it is set, --all-workspaces adds a first column, and --names replaces the table. */
    const ObjectMeta *(*metadata)(const void *item);
};

/* --limit and --offset, which listing_print heeds: as rows of a table, and as a whole one. */
/* clang-format off */
#define LISTING_FLAGS \
    { "limit", 0, "N", NULL, "Show at most so many" }, \
    { "offset", 0, "N", NULL, "Skip so many first" }
/* clang-format on */
extern const struct flag listing_flags[];

/* NVIDIA's CLI has one spelling for sandboxes and another for the rest. Each list takes both. */
/* clang-format off */
#define SELECTOR_FLAGS \
    { "selector", 0, "KEY=VALUE,...", NULL, "Only those with all these labels" }, \
    { "label-selector", 0, "KEY=VALUE,...", NULL, NULL }
/* clang-format on */

/* The value of either, or "". */
const char *listing_selector(const struct context *);

/* Every workspace under --all-workspaces, and else context_scope. */
WorkspaceSelector *listing_scope(struct context *);

int listing_print(struct context *, const struct listing *, ProtobufCMessage *request,
                  struct error *);
