#include "gateway/audit/batch.h"

#include <inttypes.h>

#include "base/text.h"
#include "proto/wire.h"

#define MAX_PAGES_DROPPED 64
#define MAX_WRITERS 64

struct plan {
    struct batch *batch;
    struct arena *arena;
    struct buffer changes;

    /* The row that is being filled. */
    AuditLink *links[ROWS_PAGE_SIZE];
    size_t n_links;
};

static void
add(struct plan *plan, struct store_change change)
{
    change.row.workspace = "";
    buffer_append(&plan->changes, &change, sizeof(change));
}

static void
end_row(struct plan *plan)
{
    AuditRow row = AUDIT_ROW__INIT;

    if (plan->n_links == 0)
        return;

    row.links = plan->links;
    row.n_links = plan->n_links;
    plan->n_links = 0;

    const struct store_row stored = {
        .kind = ROWS_KIND,
        .name = rows_name(plan->batch->head->last + 1 - row.n_links, plan->arena),
        .body = wire_pack(&row, plan->arena),
    };
    add(plan, (struct store_change){ STORE_PUT, stored });
}

static void
append(struct plan *plan, struct slice record)
{
    AuditHead *head = plan->batch->head;

    plan->links[plan->n_links++] = rows_link(record, head, plan->arena);
    if ((head->last + 1) % ROWS_PAGE_SIZE == 0)
        end_row(plan);
}

static bool
is_superseded(const struct batch *batch, size_t index)
{
    for (size_t i = index + 1; i < batch->n_notes; i++) {
        if (batch->notes[i]->first_serial == batch->notes[index]->first_serial)
            return true;
    }
    return false;
}

/* What begins and ends within one batch, as most commands do, never has an opening. */
static void
add_note(struct plan *plan, const AuditNote *note)
{
    struct slice record = { note->record.data, note->record.len };

    if (note->ended)
        append(plan, record);
    if (note->ended && note->first_serial >= plan->batch->notes[0]->serial)
        return;

    const struct store_row opening = {
        .kind = ROWS_OPEN_KIND,
        .name = arena_printf(plan->arena, "%s/%020" PRIu64, note->writer, note->first_serial),
        .owner = plan->batch->gateway,
        .body = record,
    };
    add(plan, (struct store_change){ note->ended ? STORE_DELETE : STORE_PUT, opening });
}

static void
drop_old_pages(struct plan *plan)
{
    AuditHead *head = plan->batch->head;

    for (int i = 0; i < MAX_PAGES_DROPPED; i++) {
        uint64_t next = (head->first / ROWS_PAGE_SIZE + 1) * ROWS_PAGE_SIZE;

        if (next + plan->batch->max_records > head->last + 1)
            return;

        const char *prefix = rows_page_prefix(head->first, plan->arena);
        add(plan,
            (struct store_change){ STORE_DELETE_PREFIX, { .kind = ROWS_KIND, .name = prefix } });
        head->first = next;
    }
}

uint64_t
batch_find_mark(const AuditHead *head, const char *writer)
{
    for (size_t i = 0; i < head->n_writers; i++) {
        if (text_equal(head->writers[i]->id, writer))
            return head->writers[i]->serial;
    }
    return 0;
}

static void
set_mark(AuditHead *head, const AuditNote *last, struct arena *arena)
{
    AuditWriter **writers = arena_alloc(arena, MAX_WRITERS, sizeof(*writers));
    size_t count = 1;

    writers[0] = wire_new(arena, &audit_writer__descriptor);
    writers[0]->id = last->writer;
    writers[0]->serial = last->serial;

    for (size_t i = 0; i < head->n_writers && count < MAX_WRITERS; i++) {
        if (!text_equal(head->writers[i]->id, last->writer))
            writers[count++] = head->writers[i];
    }
    head->writers = writers;
    head->n_writers = count;
}

struct store_change *
batch_plan(struct batch *batch, size_t *count)
{
    struct plan plan = { .batch = batch, .arena = &batch->arena };

    /* The head's place. It goes first, so that a batch that has lost the race ends at once. */
    add(&plan, (struct store_change){ 0 });

    for (size_t i = 0; i < batch->orphans.count; i++) {
        append(&plan, batch->orphans.items[i].body);
        add(&plan, (struct store_change){ STORE_DELETE, batch->orphans.items[i] });
    }
    for (size_t i = 0; i < batch->n_notes; i++) {
        if (batch->notes[i]->ended || !is_superseded(batch, i))
            add_note(&plan, batch->notes[i]);
    }
    end_row(&plan);
    drop_old_pages(&plan);
    if (batch->n_notes > 0)
        set_mark(batch->head, batch->notes[batch->n_notes - 1], plan.arena);

    struct store_change *changes = arena_copy(plan.arena, plan.changes.data, plan.changes.size);
    changes[0].action = batch->head_version == 0 ? STORE_INSERT : STORE_UPDATE;
    changes[0].row = (struct store_row){
        .kind = ROWS_HEAD_KIND,
        .workspace = "",
        .name = ROWS_HEAD_NAME,
        .version = batch->head_version,
        .body = wire_pack(batch->head, plan.arena),
    };
    *count = plan.changes.size / sizeof(*changes);
    buffer_free(&plan.changes);
    return changes;
}
