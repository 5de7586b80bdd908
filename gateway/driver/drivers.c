#include "gateway/driver/drivers.h"

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "config/folders.h"
#include "drivers/types.h"
#include "gateway/loop.h"
#include "gateway/store/store.h"
#include "nacre/records.pb-c.h"
#include "proto/wire.h"

struct slot {
    struct driver *driver;
    struct driver_settings settings;
};

/* Words on their way from another thread to the loop. */
struct notice {
    void *subject;
    char *word;
    char *message;
};

static struct {
    struct arena arena;
    struct strings names;
    struct slot *slots;
    void (*changed)(struct driver *, const char *sandbox_id);

    LIST_HEAD(, job) jobs;
    void (*closed)(void *context);
    void *context;
    bool freed;
} drivers;

static void
post_notice(loop_callback *deliver, void *subject, const char *word, const char *message)
{
    struct notice *notice = xmalloc(sizeof(*notice));

    *notice = (struct notice){ subject, xstrdup(word), xstrdup(message) };
    loop_post(deliver, notice);
}

static void
free_notice(struct notice **notice)
{
    free((*notice)->word);
    free((*notice)->message);
    free(*notice);
}

static void
deliver_change(void *context)
{
    CLEANUP(free_notice) struct notice *notice = context;
    struct slot *slot = notice->subject;

    if (drivers.closed == NULL)
        drivers.changed(slot->driver, text_empty(notice->word) ? NULL : notice->word);
}

static void
post_change(void *slot, const char *sandbox_id)
{
    post_notice(deliver_change, slot, sandbox_id == NULL ? "" : sandbox_id, "");
}

/* The id lives in the database, because the database is what says which sandboxes are wanted. */
static const char *
load_gateway_id(struct error *error)
{
    struct arena *arena = &drivers.arena;
    struct store_rows rows;

    if (store_load("gateway", arena, &rows, error) < 0)
        return NULL;

    if (rows.count > 0) {
        GatewayRecord *stored =
            wire_unpack(&gateway_record__descriptor, rows.items[0].body, arena, error);

        return stored == NULL ? NULL : stored->id;
    }

    uint8_t random[8];
    char id[2 * sizeof(random) + 1];
    random_bytes(random, sizeof(random));
    text_hex(id, random, sizeof(random));

    GatewayRecord record = GATEWAY_RECORD__INIT;
    record.id = arena_strdup(arena, id);
    struct store_change change = {
        STORE_INSERT,
        { .kind = "gateway", .workspace = "", .name = "self", .body = wire_pack(&record, arena) },
    };
    if (store_write_now(&change, error) == 0)
        return record.id;

    /* Another gateway was quicker. */
    return error->code == ERROR_ALREADY_EXISTS ? load_gateway_id(error) : NULL;
}

static struct strings
private_paths(const struct gateway_config *config)
{
    struct arena *arena = &drivers.arena;
    struct strings paths = { 0 };
    struct error ignored;
    const char *candidates[] = {
        config->state_folder,
        config->tls_key,
        config->provider_key,
        config->compute_driver_socket,
        config->kubernetes.kubeconfig,
        folders_config(arena, &ignored),
        store_path(config->db_url, arena, &ignored),
    };

    for (size_t i = 0; i < COUNT(candidates); i++) {
        cleanup_free char *real = candidates[i] == NULL ? NULL : realpath(candidates[i], NULL);

        /* The clients' folder is made later in a first start. */
        if (real != NULL)
            strings_add(&paths, arena, arena_strdup(arena, real));
        else if (candidates[i] != NULL && candidates[i][0] == '/')
            strings_add(&paths, arena, candidates[i]);
    }
    return paths;
}

/* Under the id, so that a gateway with another database never takes these for its own leaks. */
static const char *
folder_of(const struct driver_settings *settings, const char *name)
{
    return arena_printf(&drivers.arena, "%s/%s/%s", settings->state_folder, settings->gateway_id,
                        name);
}

static int
open_slot(struct slot *slot, const char *name, struct error *error)
{
    const struct driver_type *type = driver_find(name, error);

    if (type == NULL)
        return -1;

    slot->settings.folder = folder_of(&slot->settings, name);
    slot->settings.local_folder = folder_of(&slot->settings, "local");
    slot->settings.context = slot;
    if (file_make_folders(AT_FDCWD, slot->settings.folder, 0700, error) < 0)
        return -1;

    slot->driver = type->open(&slot->settings, error);
    return slot->driver == NULL ? error_wrap(error, "driver %s", name) : 0;
}

int
drivers_open(const struct gateway_config *config, const struct drivers_events *events,
             struct error *error)
{
    static const enum pull_policy pull_policies[] = {
        [CONFIG_PULL_MISSING] = PULL_IF_MISSING,
        [CONFIG_PULL_ALWAYS] = PULL_ALWAYS,
        [CONFIG_PULL_NEVER] = PULL_NEVER,
    };
    struct driver_settings settings = {
        .default_image = config->sandbox_image,
        .pull_policy = pull_policies[config->image_pull_policy],
        .external_socket = config->compute_driver_socket,
        .private_paths = private_paths(config),
        .changed = post_change,
        .route = store_is_shared() ? events->route : NULL,
        .state_folder = config->state_folder,
        .kubernetes = &config->kubernetes,
        .vm = &config->vm,
    };

    if ((settings.gateway_id = load_gateway_id(error)) == NULL ||
        (settings.supervisor = file_beside_program(&drivers.arena, "nacre-supervisor", error)) ==
            NULL)
        return -1;

    drivers.changed = events->changed;
    drivers.names = config->drivers;
    drivers.slots = arena_alloc(&drivers.arena, drivers.names.count, sizeof(struct slot));
    for (size_t i = 0; i < drivers.names.count; i++) {
        drivers.slots[i].settings = settings;
        if (open_slot(&drivers.slots[i], drivers.names.items[i], error) < 0)
            return -1;
    }
    return 0;
}

static void
close_if_idle(void)
{
    if (drivers.closed == NULL || !LIST_EMPTY(&drivers.jobs))
        return;

    for (size_t i = 0; i < drivers.names.count; i++)
        drivers.slots[i].driver->type->close(drivers.slots[i].driver);
    drivers.freed = true;
    drivers.closed(drivers.context);
}

void
drivers_close(void (*done)(void *context), void *context)
{
    struct job *job;

    drivers.closed = done;
    drivers.context = context;
    LIST_FOREACH(job, &drivers.jobs, entry)
        job->work.cancelled = true;
    close_if_idle();
}

size_t
drivers_count(void)
{
    return drivers.names.count;
}

struct driver *
drivers_at(size_t index)
{
    return drivers.slots[index].driver;
}

struct driver *
drivers_get(const char *name, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < drivers.names.count; i++) {
        if (text_equal(drivers.names.items[i], name))
            return drivers.slots[i].driver;
    }

    error_set(error, ERROR_FAILED_PRECONDITION,
              "this gateway does not run the driver \"%s\", only: %s; see its --drivers", name,
              text_join(&arena, drivers.names.items, drivers.names.count, ", "));
    return NULL;
}

static void
deliver_progress(void *context)
{
    CLEANUP(free_notice) struct notice *notice = context;
    struct job *job = notice->subject;

    if (job->type->progressed != NULL)
        job->type->progressed(job, notice->word, notice->message);
}

static void
post_progress(struct driver_job *work, const char *reason, const char *message)
{
    post_notice(deliver_progress, CONTAINER_OF(work, struct job, work), reason, message);
}

static void
run_job(void *context)
{
    struct job *job = context;

    job->result = job->type->run(job);
}

static void
end_job(void *context)
{
    cleanup_free struct job *job = context;

    job->type->done(job);
    LIST_REMOVE(job, entry);
    arena_free(&job->work.arena);
    close_if_idle();
}

struct job *
job_start(const struct job_type *type, struct driver *driver, void *context)
{
    struct job *job = xcalloc(1, sizeof(*job));

    job->work.progress = post_progress;
    job->work.cancelled = drivers.closed != NULL;
    job->type = type;
    job->driver = driver;
    job->context = context;

    LIST_INSERT_HEAD(&drivers.jobs, job, entry);

    /* The gateway is stopping, and the next start does what is left undone. */
    if (!drivers.freed)
        loop_work(run_job, end_job, job);
    return job;
}
