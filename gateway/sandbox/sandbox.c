#include "gateway/sandbox/sandbox.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "proto/time.h"
#include "proto/wire.h"

static TAILQ_HEAD(sandboxes, sandbox) all = TAILQ_HEAD_INITIALIZER(all);
static struct table by_id;
static struct table by_name;
static struct table by_owner; /* a count for each */
static uint64_t last_serial;

/* A workspace's name holds no slash. */
static char *
name_key(const char *workspace, const char *name)
{
    return xasprintf("%s/%s", workspace, name);
}

static size_t *
count_of(const char *owner)
{
    if (table_get(&by_owner, owner) == NULL)
        table_put(&by_owner, owner, xcalloc(1, sizeof(size_t)));
    return table_get(&by_owner, owner);
}

SandboxRecord *
sandbox_read_row(const struct store_row *row, struct arena *arena, struct error *error)
{
    SandboxRecord *record = wire_unpack(&sandbox_record__descriptor, row->body, arena, error);

    if (record != NULL && record->metadata != NULL && record->spec != NULL)
        return record;

    error_set(error, ERROR_DATA_LOSS, "the database's record of sandbox \"%s\" is damaged",
              row->name);
    return NULL;
}

static void
insert_in_order(struct sandbox *sandbox)
{
    struct sandbox *before = TAILQ_LAST(&all, sandboxes);

    while (before != NULL && before->record->serial > sandbox->record->serial)
        before = TAILQ_PREV(before, sandboxes, entry);
    if (before == NULL)
        TAILQ_INSERT_HEAD(&all, sandbox, entry);
    else
        TAILQ_INSERT_AFTER(&all, before, sandbox, entry);
}

struct sandbox *
sandbox_add(const SandboxRecord *record, const char *owner)
{
    struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

    sandbox->record = wire_copy(record, &sandbox->arena);
    sandbox->id = sandbox->record->metadata->id;
    sandbox->name = sandbox->record->metadata->name;
    sandbox->workspace = sandbox->record->metadata->workspace;
    sandbox->owner = arena_strdup(&sandbox->arena, owner);
    sandbox->phase = SANDBOX_PHASE__SANDBOX_PHASE_PROVISIONING;
    sandbox->reason = "Provisioning";
    sandbox->phase_since_ms = clock_wall_ms();
    TAILQ_INIT(&sandbox->observers);

    cleanup_free char *key = name_key(sandbox->workspace, sandbox->name);
    table_put(&by_name, key, sandbox);
    table_put(&by_id, sandbox->id, sandbox);
    insert_in_order(sandbox);
    ++*count_of(owner);
    last_serial = MAX(last_serial, record->serial);
    return sandbox;
}

void
sandbox_replace_record(struct sandbox *sandbox, const SandboxRecord *record)
{
    UNUSED cleanup_arena struct arena old = sandbox->record_arena;

    sandbox->record_arena = (struct arena){ 0 };
    sandbox->record = wire_copy(record, &sandbox->record_arena);

    const SandboxTemplate *template = sandbox->record->spec->template_;
    sandbox->placement.image =
        template == NULL || text_empty(template->image) ? NULL : template->image;
}

void
sandbox_remove(struct sandbox *sandbox)
{
    cleanup_free char *key = name_key(sandbox->workspace, sandbox->name);

    table_remove(&by_name, key);
    table_remove(&by_id, sandbox->id);
    TAILQ_REMOVE(&all, sandbox, entry);
    --*count_of(sandbox->owner);

    for (struct sandbox_observer *observer; (observer = TAILQ_FIRST(&sandbox->observers));) {
        sandbox_unobserve(observer);
        observer->notify(observer, sandbox, SANDBOX_GONE);
    }

    journal_free(&sandbox->journal);
    free(sandbox->confinement);
    free(sandbox->workdir);
    arena_free(&sandbox->providers_arena);
    arena_free(&sandbox->record_arena);
    arena_free(&sandbox->arena);
    free(sandbox);
}

struct sandbox *
sandbox_by_id(const char *id)
{
    return table_get(&by_id, id);
}

struct sandbox *
sandbox_by_name(const char *workspace, const char *name)
{
    cleanup_free char *key = name_key(workspace, name);

    return table_get(&by_name, key);
}

size_t
sandbox_count(void)
{
    return by_id.count;
}

size_t
sandbox_count_of_owner(const char *owner)
{
    return *count_of(owner);
}

bool
sandbox_is_held(const struct sandbox *sandbox)
{
    return !sandbox->is_mirror;
}

int
sandbox_check_held(const struct sandbox *sandbox, struct error *error)
{
    if (sandbox_is_held(sandbox))
        return 0;
    return error_set(error, ERROR_UNAVAILABLE,
                     "sandbox \"%s\" has moved to another gateway; try again", sandbox->name);
}

bool
sandbox_is_running(const struct sandbox *sandbox)
{
    return sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_READY ||
           sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDING ||
           sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDED;
}

struct sandbox *
sandbox_next(const struct sandbox *sandbox)
{
    return sandbox == NULL ? TAILQ_FIRST(&all) : TAILQ_NEXT(sandbox, entry);
}

uint64_t
sandbox_next_serial(void)
{
    return store_next_serial(last_serial);
}

void
sandbox_observe(struct sandbox *sandbox, struct sandbox_observer *observer)
{
    observer->sandbox = sandbox;
    TAILQ_INSERT_TAIL(&sandbox->observers, observer, entry);
}

void
sandbox_unobserve(struct sandbox_observer *observer)
{
    if (observer->sandbox != NULL)
        TAILQ_REMOVE(&observer->sandbox->observers, observer, entry);
    observer->sandbox = NULL;
}

void
sandbox_announce(struct sandbox *sandbox, enum sandbox_news news)
{
    struct sandbox_observer *observer, *next;

    TAILQ_FOREACH_SAFE(observer, &sandbox->observers, entry, next)
        observer->notify(observer, sandbox, news);
}

void
sandbox_begin_use(struct sandbox *sandbox, enum sandbox_use use)
{
    if (sandbox->link != NULL && sandbox->use_events != NULL)
        sandbox->use_events->began(sandbox, use);
}

void
sandbox_end_use(struct sandbox *sandbox, enum sandbox_use use, uint64_t ended_ms_ago)
{
    if (sandbox->link != NULL && sandbox->use_events != NULL)
        sandbox->use_events->ended(sandbox, use, ended_ms_ago);
}

void
sandbox_set_phase(struct sandbox *sandbox, SandboxPhase phase, const char *reason)
{
    bool failed = sandbox->failure.code != ERROR_NONE;

    if (failed)
        sandbox_log(sandbox, LOG_LEVEL_ERROR, "%s", sandbox->failure.message);
    else if (phase != sandbox->phase)
        sandbox_log(sandbox, LOG_LEVEL_INFO, "%s", sandbox_phase_name(phase));

    sandbox->phase = phase;
    sandbox->reason = reason;
    sandbox->phase_since_ms = clock_wall_ms();
    sandbox_announce(sandbox, SANDBOX_STATUS);
}

void
sandbox_note(struct sandbox *sandbox, const SandboxStreamEvent *entry)
{
    journal_add(&sandbox->journal, entry);
    sandbox_announce(sandbox, SANDBOX_JOURNAL);
}

void
sandbox_note_event(struct sandbox *sandbox, const char *reason, const char *message)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxStreamEvent entry = SANDBOX_STREAM_EVENT__INIT;
    PlatformEvent event = PLATFORM_EVENT__INIT;

    event.event_time = timestamp_from_ms(&arena, clock_wall_ms());
    event.source = sandbox->record->driver;
    event.type = "Normal";
    event.reason = reason;
    event.message = text_escaped(&arena, message);

    entry.payload_case = SANDBOX_STREAM_EVENT__PAYLOAD_EVENT;
    entry.event = &event;
    sandbox_note(sandbox, &entry);
}

void
sandbox_log(struct sandbox *sandbox, enum log_level level, const char *format, ...)
{
    cleanup_arena struct arena arena = { 0 };
    SandboxStreamEvent entry = SANDBOX_STREAM_EVENT__INIT;
    SandboxLogLine line = SANDBOX_LOG_LINE__INIT;
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *message = xvasprintf(format, arguments);
    va_end(arguments);

    /* One sandbox's trouble is a warning to the gateway, and its routine is detail. */
    log_at(MIN(level + 1, LOG_LEVEL_TRACE), "sandbox %s: %s", sandbox->name, message);

    line.sandbox_id = sandbox->id;
    line.event_time = timestamp_from_ms(&arena, clock_wall_ms());
    line.level = log_level_name(level);
    line.source = "gateway";
    line.target = "sandbox";
    line.message = text_escaped(&arena, message);

    entry.payload_case = SANDBOX_STREAM_EVENT__PAYLOAD_LOG;
    entry.log = &line;
    sandbox_note(sandbox, &entry);
}

struct store_row
sandbox_row(const struct sandbox *sandbox, const SandboxRecord *record, struct arena *arena)
{
    SandboxRecord stored = *record;
    SandboxState state = SANDBOX_STATE__INIT;

    state.phase = sandbox->phase;
    state.reason = sandbox->reason;
    state.since_ms = sandbox->phase_since_ms;
    state.failure_code = sandbox->failure.code;
    if (sandbox->failure.code != ERROR_NONE)
        state.failure = text_escaped(arena, sandbox->failure.message);
    if (sandbox->confinement != NULL)
        state.confinement = text_escaped(arena, sandbox->confinement);

    stored.state = store_is_shared() ? &state : NULL;
    return (struct store_row){
        "sandbox",
        sandbox->workspace,
        sandbox->name,
        sandbox->owner,
        .body = wire_pack(&stored, arena),
    };
}

struct store_change
sandbox_store_change(struct sandbox *sandbox, struct arena *arena)
{
    /* No row has the version 0. */
    if (!sandbox_is_held(sandbox))
        return (struct store_change){ STORE_UPDATE, sandbox_row(sandbox, sandbox->record, arena) };

    sandbox->record->metadata->resource_version++;
    return (struct store_change){ STORE_PUT, sandbox_row(sandbox, sandbox->record, arena) };
}

const char *
sandbox_phase_name(SandboxPhase phase)
{
    static const char *const names[] = {
        [SANDBOX_PHASE__SANDBOX_PHASE_PROVISIONING] = "Provisioning",
        [SANDBOX_PHASE__SANDBOX_PHASE_READY] = "Ready",
        [SANDBOX_PHASE__SANDBOX_PHASE_ERROR] = "Error",
        [SANDBOX_PHASE__SANDBOX_PHASE_DELETING] = "Deleting",
        [SANDBOX_PHASE__SANDBOX_PHASE_STOPPING] = "Stopping",
        [SANDBOX_PHASE__SANDBOX_PHASE_STOPPED] = "Stopped",
        [SANDBOX_PHASE__SANDBOX_PHASE_STARTING] = "Starting",
        [SANDBOX_PHASE__SANDBOX_PHASE_COMPLETED] = "Completed",
        [SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDING] = "Suspending",
        [SANDBOX_PHASE__SANDBOX_PHASE_SUSPENDED] = "Suspended",
    };

    return (size_t)phase < COUNT(names) && names[phase] != NULL ? names[phase] : "Unknown";
}
