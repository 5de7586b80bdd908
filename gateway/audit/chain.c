#include "gateway/audit/chain.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/audit/batch.h"
#include "gateway/audit/roll.h"
#include "gateway/audit/spool.h"
#include "proto/wire.h"

#define BATCH_INTERVAL_MS 250
#define MAX_BATCH 2048
#define MAX_WAITING 20000
#define SERIALS_PER_MS 1000

struct waiting {
    STAILQ_ENTRY(waiting) entry;
    AuditNote note;
    uint8_t record[];
};

struct flush {
    STAILQ_ENTRY(flush) entry;
    uint64_t serial;
    loop_callback *done;
    void *context;
};

static struct {
    uint64_t max_records;
    void (*grown)(void);

    /* A gateway that finds notes in its spool goes on as their writer. */
    char writer[RANDOM_UUID_SIZE];
    uint64_t inherited_serial, stored_serial, last_serial;

    /*
     * Our own notes are numbered from here, which goes by the clock. After a power failure the
     * spool may be behind the store, which would take notes that follow on from it for old ones.
     */
    uint64_t base_serial;

    STAILQ_HEAD(, waiting) queue;
    size_t n_waiting;
    STAILQ_HEAD(, flush) flushes;
    bool wants_orphans;

    enum {
        IDLE,
        DUE, /* the timer runs */
        BUSY
    } state;
    struct timer *timer;
    struct batch batch;
    struct error failure;
} chain = {
    .queue = STAILQ_HEAD_INITIALIZER(chain.queue),
    .flushes = STAILQ_HEAD_INITIALIZER(chain.flushes),
};

static void
enqueue(const AuditNote *note)
{
    struct waiting *waiting = xmalloc(sizeof(*waiting) + note->record.len);

    waiting->note = (AuditNote)AUDIT_NOTE__INIT;
    waiting->note.writer = chain.writer;
    waiting->note.serial = chain.last_serial = note->serial;
    waiting->note.first_serial = note->first_serial;
    waiting->note.ended = note->ended;
    waiting->note.record.len = note->record.len;
    waiting->note.record.data = memcpy(waiting->record, note->record.data, note->record.len);

    STAILQ_INSERT_TAIL(&chain.queue, waiting, entry);
    chain.n_waiting++;
}

static void
forget_stored(uint64_t serial)
{
    struct waiting *first;

    while ((first = STAILQ_FIRST(&chain.queue)) != NULL && first->note.serial <= serial) {
        STAILQ_REMOVE_HEAD(&chain.queue, entry);
        chain.n_waiting--;
        free(first);
    }
    chain.stored_serial = MAX(chain.stored_serial, serial);
    spool_release(serial);
}

static void
schedule(uint64_t delay_ms)
{
    if (chain.state == IDLE || (chain.state == DUE && delay_ms == 0)) {
        chain.state = DUE;
        timer_start(chain.timer, delay_ms);
    }
}

static void
answer_flushes(uint64_t serial)
{
    struct flush *first;

    while ((first = STAILQ_FIRST(&chain.flushes)) != NULL && first->serial <= serial) {
        STAILQ_REMOVE_HEAD(&chain.flushes, entry);
        loop_post(first->done, first->context);
        free(first);
    }
}

static void
end_batch(const struct error *error)
{
    arena_free(&chain.batch.arena);
    chain.state = IDLE;

    if (error != NULL && (error->code == ERROR_ABORTED || error->code == ERROR_ALREADY_EXISTS)) {
        schedule(0); /* another gateway came first */
    } else if (error != NULL) {
        if (chain.failure.code == ERROR_NONE)
            log_error("cannot write the audit log, and will try again: %s", error->message);
        chain.failure = *error;
        answer_flushes(UINT64_MAX);
        schedule(BATCH_INTERVAL_MS);
    } else {
        chain.failure.code = ERROR_NONE;
        if (!chain.wants_orphans)
            answer_flushes(chain.stored_serial);

        if (chain.wants_orphans || !STAILQ_EMPTY(&chain.flushes) || chain.n_waiting >= MAX_BATCH)
            schedule(0);
        else if (chain.n_waiting > 0)
            schedule(BATCH_INTERVAL_MS);
    }
}

static void
batch_written(UNUSED void *context, const struct error *error)
{
    const struct batch *batch = &chain.batch;

    if (error == NULL && batch->n_notes > 0)
        forget_stored(batch->notes[batch->n_notes - 1]->serial);
    if (error == NULL && chain.grown != NULL)
        chain.grown();
    end_batch(error);
}

static void
write_batch(void)
{
    struct batch *batch = &chain.batch;
    const struct waiting *waiting = STAILQ_FIRST(&chain.queue);
    size_t count = MIN(chain.n_waiting, MAX_BATCH);

    if (count == 0 && batch->orphans.count == 0) {
        end_batch(NULL);
        return;
    }

    batch->notes = arena_alloc(&batch->arena, count, sizeof(*batch->notes));
    for (; batch->n_notes < count; waiting = STAILQ_NEXT(waiting, entry))
        batch->notes[batch->n_notes++] = &waiting->note;
    spool_turn();

    const struct store_change *changes = batch_plan(batch, &count);
    store_write(changes, count, STORE_SURVIVES_CRASH, batch_written, NULL);
}

static bool
is_orphan(const struct store_row *opening)
{
    const char *rest = text_after(opening->name, chain.writer);

    if (!text_empty(rest))
        return strtoull(rest + 1, NULL, 10) <= chain.base_serial;
    return text_equal(opening->owner, store_gateway()) || roll_lacks(opening->owner);
}

/* The wish for orphans stays until a look finds none, so it outlasts a batch that fails. */
static void
openings_listed(UNUSED void *context, struct store_rows rows, const struct error *error)
{
    struct store_rows *orphans = &chain.batch.orphans;

    if (error != NULL) {
        end_batch(error);
        return;
    }

    orphans->items = arena_alloc(&chain.batch.arena, rows.count, sizeof(*rows.items));
    for (size_t i = 0; i < rows.count && orphans->count < MAX_BATCH; i++) {
        if (is_orphan(&rows.items[i]))
            orphans->items[orphans->count++] = rows.items[i];
    }
    chain.wants_orphans = orphans->count > 0;
    write_batch();
}

/* An opening is no orphan while its end may be among the notes that the spool had. */
static void
take_head(AuditHead *head)
{
    chain.batch.head = head;
    forget_stored(batch_find_mark(head, chain.writer));

    if (chain.wants_orphans && chain.stored_serial >= chain.inherited_serial)
        store_list(ROWS_OPEN_KIND, "", "", openings_listed, NULL);
    else
        write_batch();
}

static void
records_listed(UNUSED void *context, struct store_rows rows, const struct error *error)
{
    if (error != NULL)
        end_batch(error);
    else
        take_head(rows_restore_head(rows, &chain.batch.arena));
}

/* Without a head the log is new, or has been tampered with: what is there is not written over. */
static void
head_listed(UNUSED void *context, struct store_rows rows, const struct error *error)
{
    if (error != NULL) {
        end_batch(error);
        return;
    }

    AuditHead *head = rows_read_head(rows, &chain.batch.arena);
    chain.batch.head_version = rows.count == 0 ? 0 : rows.items[0].version;
    if (head == NULL)
        store_list(ROWS_KIND, "", "", records_listed, NULL);
    else
        take_head(head);
}

static void
begin_batch(UNUSED void *context)
{
    chain.state = BUSY;
    chain.batch = (struct batch){ .max_records = chain.max_records, .gateway = store_gateway() };
    store_list(ROWS_HEAD_KIND, "", ROWS_HEAD_NAME, head_listed, NULL);
}

static void
inherit(const AuditNote *note)
{
    if (chain.last_serial == 0 && strlen(note->writer) == strlen(chain.writer))
        memcpy(chain.writer, note->writer, sizeof(chain.writer));
    if (note->serial > chain.last_serial && note->record.len > 0)
        enqueue(note);
}

static void
seek_orphans(void)
{
    chain.wants_orphans = true;
    schedule(0);
}

static void
announce_growth(UNUSED void *context, UNUSED const struct store_change *head)
{
    if (chain.grown != NULL)
        chain.grown();
}

int
chain_open(const struct gateway_config *config, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows head;

    chain.max_records = config->audit_max_records;
    if (!chain_is_kept())
        return 0;

    /* There is news only of what has been loaded. */
    if (store_load(ROWS_HEAD_KIND, &arena, &head, error) < 0)
        return -1;
    store_follow(ROWS_HEAD_KIND, announce_growth, NULL);

    random_uuid(chain.writer);
    spool_open(config->state_folder, inherit);
    chain.inherited_serial = chain.last_serial;
    chain.base_serial = MAX(chain.last_serial, (uint64_t)clock_wall_ms() * SERIALS_PER_MS);
    chain.timer = timer_new(begin_batch, NULL);
    seek_orphans();
    roll_open(seek_orphans);
    return 0;
}

bool
chain_is_kept(void)
{
    return chain.max_records > 0;
}

int
chain_check_kept(struct error *error)
{
    if (chain_is_kept())
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "this gateway keeps no audit log: its --audit-max-records is 0");
}

const struct error *
chain_failure(void)
{
    return chain.failure.code == ERROR_NONE ? NULL : &chain.failure;
}

int
chain_check_room(struct error *error)
{
    if (chain.n_waiting < MAX_WAITING)
        return 0;
    return error_set(error, ERROR_UNAVAILABLE, "the audit log is too far behind to take more: %s",
                     chain_failure() == NULL ? "try again" : chain.failure.message);
}

void
chain_note(const AuditRecord *record, bool ended, uint64_t *handle)
{
    cleanup_arena struct arena arena = { 0 };
    struct slice packed = wire_pack(record, &arena);
    AuditNote note = AUDIT_NOTE__INIT;

    note.writer = chain.writer;
    note.serial = MAX(chain.last_serial, chain.base_serial) + 1;
    note.first_serial = *handle = *handle == 0 ? note.serial : *handle;
    note.ended = ended;
    note.record = (ProtobufCBinaryData){ packed.size, (uint8_t *)packed.data };

    spool_write(&note);
    enqueue(&note);
    schedule(BATCH_INTERVAL_MS);
}

void
chain_flush(loop_callback *done, void *context)
{
    if (chain.n_waiting == 0 && !chain.wants_orphans && chain.state != BUSY) {
        loop_post(done, context);
        return;
    }

    struct flush *flush = xmalloc(sizeof(*flush));
    *flush = (struct flush){ .serial = chain.last_serial, .done = done, .context = context };
    STAILQ_INSERT_TAIL(&chain.flushes, flush, entry);
    schedule(0);
}

void
chain_watch(void (*grown)(void))
{
    chain.grown = grown;
}
