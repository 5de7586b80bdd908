#include "gateway/audit/reader.h"

struct read {
    struct arena arena;
    struct audit_page page;
    reader_done *done;
    void *context;
};

static void begin(struct read *);

static void
end(struct read *read, const struct error *error)
{
    read->done(read->context, error == NULL ? &read->page : NULL, error);
    arena_free(&read->arena);
    free(read);
}

/* A page that was dropped for its age while we read is not missing. */
static void
head_listed_again(void *context, struct store_rows rows, const struct error *error)
{
    struct read *read = context;
    const AuditHead *head = error == NULL ? rows_read_head(rows, &read->arena) : NULL;

    if (head != NULL && head->first > read->page.start) {
        read->page = (struct audit_page){ .start = read->page.start };
        begin(read);
    } else {
        end(read, error);
    }
}

static void
page_listed(void *context, struct store_rows rows, const struct error *error)
{
    struct read *read = context;
    struct audit_page *page = &read->page;

    if (error != NULL) {
        end(read, error);
        return;
    }

    for (size_t i = 0; i < rows.count; i++)
        rows_read(&rows.items[i], page->start, page->count, page->slots, &read->arena);

    if (page->slots[0].is_present)
        end(read, NULL);
    else
        store_list(ROWS_HEAD_KIND, "", ROWS_HEAD_NAME, head_listed_again, read);
}

static void
take_head(struct read *read, const AuditHead *head)
{
    struct audit_page *page = &read->page;

    page->head = head;
    page->start = MAX(page->start, head->first);
    if (page->start > head->last) {
        end(read, NULL);
        return;
    }

    page->count = MIN(ROWS_PAGE_SIZE - page->start % ROWS_PAGE_SIZE, head->last - page->start + 1);
    store_list(ROWS_KIND, "", rows_page_prefix(page->start, &read->arena), page_listed, read);
}

static void
records_listed(void *context, struct store_rows rows, const struct error *error)
{
    struct read *read = context;

    if (error != NULL)
        end(read, error);
    else
        take_head(read, rows_restore_head(rows, &read->arena));
}

static void
head_listed(void *context, struct store_rows rows, const struct error *error)
{
    struct read *read = context;
    const AuditHead *head = error == NULL ? rows_read_head(rows, &read->arena) : NULL;

    if (error != NULL)
        end(read, error);
    else if (head == NULL)
        store_list(ROWS_KIND, "", "", records_listed, read);
    else
        take_head(read, head);
}

static void
begin(struct read *read)
{
    store_list(ROWS_HEAD_KIND, "", ROWS_HEAD_NAME, head_listed, read);
}

void
reader_read(uint64_t from, reader_done *done, void *context)
{
    struct read *read = xmalloc(sizeof(*read));

    *read = (struct read){ .page.start = from, .done = done, .context = context };
    begin(read);
}
