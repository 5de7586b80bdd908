/* How the audit log lies in the store (proto/nacre/audit_records.proto). Pure. */
#pragma once

#include "gateway/store/store.h"
#include "nacre/audit.pb-c.h"
#include "nacre/audit_records.pb-c.h"

#define ROWS_KIND "audit"
#define ROWS_OPEN_KIND "audit_open"
#define ROWS_HEAD_KIND "audit_head"
#define ROWS_HEAD_NAME "head"

/*
 * Records whose numbers differ only in their last two digits are a page: they are read, and
 * dropped, together. No row holds records of two pages.
 */
#define ROWS_PAGE_SIZE 100

#define ROWS_HASH_DIGITS 64

char *rows_name(uint64_t sequence, struct arena *);
char *rows_page_prefix(uint64_t sequence, struct arena *);

/* Makes a packed record the one after the head's last, and moves the head on. */
AuditLink *rows_link(struct slice record, AuditHead *, struct arena *);

struct rows_slot {
    bool is_present;
    AuditRecord *record; /* with its hash; NULL if it is missing or has been edited */
};

/* Fills in the slots of those records, of `count` from `start`, that the row holds. */
void rows_read(const struct store_row *, uint64_t start, size_t count, struct rows_slot *,
               struct arena *);

/* The head among the rows of its kind, or NULL if it is missing or damaged. */
AuditHead *rows_read_head(struct store_rows, struct arena *);

/* A head for all of the rows of records, which may be none. If there are any, it tells of a loss.
 */
AuditHead *rows_restore_head(struct store_rows, struct arena *);
