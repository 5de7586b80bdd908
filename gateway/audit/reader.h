/* Reads the audit log a page at a time, from the store, so that it sees what is really there. */
#pragma once

#include "gateway/audit/rows.h"

struct audit_page {
    /* The page is the `count` records from this one. It is empty at the log's end. */
    uint64_t start;
    size_t count;
    struct rows_slot slots[ROWS_PAGE_SIZE];

    const AuditHead *head; /* as it was when the read began, or restored if there was none */
};

/* One of the two is NULL. The page lasts until this returns. */
typedef void reader_done(void *context, const struct audit_page *, const struct error *);

/* Starts at `from`, or later if that is no longer kept. */
void reader_read(uint64_t from, reader_done *, void *context);
