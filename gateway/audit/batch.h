/*
 * Plans one write to the store: notes become records, or openings for what is still under way, old
 * pages go, and the head is swapped. Pure.
 */
#pragma once

#include "gateway/audit/rows.h"

struct batch {
    struct arena arena;
    AuditHead *head;       /* as it was read; the plan moves it on */
    uint64_t head_version; /* 0 if the store has none */
    uint64_t max_records;
    const char *gateway; /* the owner of new openings */

    /* One writer's, in order, and none of them stored yet. */
    const AuditNote **notes;
    size_t n_notes;

    /* The openings of gateways that have died. They become records as they are. */
    struct store_rows orphans;
};

/* The serial of the writer's last stored note, or 0. */
uint64_t batch_find_mark(const AuditHead *, const char *writer);

/* The changes, which are to be made together, are in the batch's arena. */
struct store_change *batch_plan(struct batch *, size_t *count);
