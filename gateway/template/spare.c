#include "gateway/template/spare.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/egress/authority.h"
#include "gateway/lifecycle/mirror.h"
#include "gateway/rpc/drain.h"
#include "gateway/sandbox/link.h"
#include "gateway/sandbox/spec.h"
#include "gateway/template/templates.h"
#include "gateway/template/workload.h"

static struct collection rows = { .kind = "spare", .type = &spare_record__descriptor };
static TAILQ_HEAD(, spare) all = TAILQ_HEAD_INITIALIZER(all);
static struct table by_id;
static const struct spare_events *events;
static uint32_t max_processes;

int
spares_load(const struct spare_events *given, uint32_t process_limit, struct error *error)
{
    events = given;
    max_processes = process_limit;
    return collection_load(&rows, error);
}

struct records
spares_stored(struct arena *arena)
{
    return collection_list(&rows, "", NULL, arena);
}

const SpareRecord *
spare_stored(const char *id)
{
    return collection_get(&rows, "", id);
}

bool
spare_is_known(const char *id)
{
    return spare_stored(id) != NULL || spare_by_id(id) != NULL;
}

struct spare *
spare_next(const struct spare *spare)
{
    return spare == NULL ? TAILQ_FIRST(&all) : TAILQ_NEXT(spare, entry);
}

struct spare *
spare_by_id(const char *id)
{
    return table_get(&by_id, id);
}

static struct spare *
add(const SpareRecord *record)
{
    struct spare *spare = xcalloc(1, sizeof(*spare));

    spare->record = wire_copy(record, &spare->arena);
    TAILQ_INSERT_TAIL(&all, spare, entry);
    table_put(&by_id, record->id, spare);
    return spare;
}

static void
drop(struct spare *spare)
{
    TAILQ_REMOVE(&all, spare, entry);
    table_remove(&by_id, spare->record->id);
    arena_free(&spare->arena);
    free(spare);
}

static int
run_delete(struct job *job)
{
    const struct spare *spare = job->context;

    return job->driver->type->delete (job->driver, &job->work, spare->record->id, &job->error);
}

static void
end_going(struct spare *spare)
{
    drop(spare);
    drain_release();
    events->gone();
}

/* What is left in an engine that is down is swept up when it returns. */
static void
deleted(struct job *job)
{
    struct spare *spare = job->context;

    if (job->result < 0)
        log_warn("warm sandbox %s is not yet removed: %s", spare->record->id, job->error.message);
    end_going(spare);
}

static void
row_removed(void *context, const struct error *error)
{
    static const struct job_type delete = { run_delete, NULL, deleted };
    struct spare *spare = context;
    const char *id = spare->record->id;

    spare->is_saving = false;
    if (error != NULL)
        return;

    /* A gateway that was taken for dead may have claimed it first. */
    if (spare->driver == NULL || sandbox_by_id(id) != NULL || mirror_is_expected(id))
        end_going(spare);
    else
        spare->job = job_start(&delete, spare->driver, spare);
}

void
spare_discard(struct spare *spare)
{
    if (spare->state != SPARE_GOING) {
        spare->state = SPARE_GOING;
        link_close(take_pointer(&spare->standby.link), &(struct error){ 0 });
        arena_free(&spare->standby.arena);
        if (spare->job != NULL)
            spare->job->work.cancelled = true;

        /* Whoever deletes a template and then stops the gateway expects nothing to be left. */
        drain_hold();
    }
    if (spare->job != NULL || spare->is_saving)
        return;

    struct transaction *transaction = transaction_begin();
    spare->is_saving = true;
    transaction_remove(transaction, &rows, "", spare->record->id);
    transaction_commit_unsynced(transaction, row_removed, spare);
}

void
spare_discard_stored(const SpareRecord *record)
{
    struct spare *spare = add(record);
    struct error ignored;
    struct driver *driver = drivers_get(record->driver, &ignored);

    if (driver != NULL && (driver->type->is_remote || text_equal(record->holder, store_gateway())))
        spare->driver = driver;
    spare_discard(spare);
}

static void
fail(void *context, const struct error *error)
{
    struct spare *spare = context;

    events->failed(spare, error);
    spare_discard(spare);
}

static int
greeted(void *context, const Link__Hello *hello, struct error *error)
{
    struct spare *spare = context;

    spare->authority.metadata = wire_new(&spare->arena, &object_meta__descriptor);
    spare->authority.metadata->id = spare->record->id;
    if (authority_issue(&spare->authority, &spare->arena, error) < 0)
        return -1;

    spare->standby.hello = wire_copy(hello, &spare->standby.arena);
    link_set_aside(spare->standby.link);
    spare->state = SPARE_READY;
    events->ready(spare);
    return 0;
}

/* Only a supervisor that has had orders says this. Closing the link keeps it from saying more. */
static void
found_used(void *context, UNUSED const Link__Ready *ready)
{
    struct error error;

    error_set(&error, ERROR_FAILED_PRECONDITION, "it has been used");
    fail(context, &error);
}

static int
run_make(struct job *job)
{
    const struct driver_sandbox *placement = &((const struct spare *)job->context)->placement;
    const struct driver_type *type = job->driver->type;

    job->output = arena_new(&job->work.arena, struct driver_link);
    if (driver_admit(job->driver, &job->work, placement, &job->error) < 0 ||
        type->create(job->driver, &job->work, placement, &job->error) < 0)
        return -1;
    return type->start(job->driver, &job->work, placement, job->output, &job->error);
}

static int
run_join(struct job *job)
{
    const struct spare *spare = job->context;

    job->output = arena_new(&job->work.arena, struct driver_link);
    return job->driver->type->join(job->driver, &job->work, &spare->placement, job->output,
                                   &job->error);
}

static void
linked(struct job *job)
{
    static const struct link_events waiting = {
        .greeted = greeted,
        .ready = found_used,
        .lost = fail,
    };
    struct spare *spare = job->context;
    const struct driver_link *image = job->output;

    spare->job = NULL;
    if (spare->state == SPARE_GOING) {
        if (job->result == 0)
            close(image->fd);
        spare_discard(spare);
    } else if (job->result == 0) {
        spare->standby.image = *image;
        spare->standby.arena = job->work.arena;
        job->work.arena = (struct arena){ 0 };
        spare->standby.link = link_open(image->fd, &waiting, spare);
    } else if (!job->work.cancelled) {
        fail(spare, &job->error);
    }
}

static struct spare *
add_placed(const SpareRecord *record, const SandboxWorkloadTemplate *template, struct error *error)
{
    struct spare *spare = add(record);
    const SandboxSpec *spec =
        workload_apply(wire_copy(template->spec, &spare->arena), NULL, &spare->arena, error);

    spare->placement.id = spare->record->id;
    spare->placement.name = arena_printf(&spare->arena, "warm-%.8s", record->id);
    spare->placement.max_processes = max_processes;
    if (spec == NULL || spec_place(spec, &spare->placement, error) < 0 ||
        (spare->driver = drivers_get(record->driver, error)) == NULL) {
        drop(spare);
        return NULL;
    }
    return spare;
}

static void
row_stored(void *context, const struct error *error)
{
    static const struct job_type make = { run_make, NULL, linked };
    struct spare *spare = context;

    spare->is_saving = false;
    if (spare->state == SPARE_GOING)
        spare_discard(spare);
    else if (error != NULL)
        fail(spare, error);
    else
        spare->job = job_start(&make, spare->driver, spare);
}

int
spare_make(const SandboxWorkloadTemplate *template, const char *settings, struct error *error)
{
    SpareRecord record = SPARE_RECORD__INIT;
    char id[RANDOM_UUID_SIZE];

    random_uuid(id);
    record.id = id;
    record.serial = collection_next_serial(&rows);
    record.created_ms = clock_wall_ms();
    record.workspace = template->metadata->workspace;
    record.template_ = template->metadata->name;
    record.template_id = template->metadata->id;
    record.driver = template_driver(template);
    record.settings = settings;
    record.holder = store_gateway();

    struct spare *spare = add_placed(&record, template, error);
    if (spare == NULL)
        return -1;

    struct transaction *transaction = transaction_begin();
    spare->is_saving = true;
    transaction_put(transaction, &rows, "", id, &record);
    transaction_commit_unsynced(transaction, row_stored, spare);
    return 0;
}

int
spare_adopt(const SpareRecord *record, const SandboxWorkloadTemplate *template, struct error *error)
{
    static const struct job_type join = { run_join, NULL, linked };
    struct spare *spare = add_placed(record, template, error);

    if (spare == NULL)
        return -1;
    spare->job = job_start(&join, spare->driver, spare);
    return 0;
}

struct sandbox *
spare_claim(struct spare *spare, const SandboxRecord *record, const char *owner)
{
    struct transaction *transaction = transaction_begin();
    SandboxRecord complete = *record;

    complete.authority_certificate = spare->authority.authority_certificate;
    complete.authority_key = spare->authority.authority_key;
    transaction_remove(transaction, &rows, "", spare->record->id);

    struct sandbox *sandbox = lifecycle_claim(&complete, owner, &spare->standby, transaction);
    drop(spare);
    return sandbox;
}
