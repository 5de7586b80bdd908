#include "gateway/sandbox/sandbox.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "proto/time.h"
#include "proto/wire.h"

static TAILQ_HEAD(, sandbox) all = TAILQ_HEAD_INITIALIZER(all);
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
    TAILQ_INSERT_TAIL(&all, sandbox, entry);
    ++*count_of(owner);
    last_serial = MAX(last_serial, record->serial);
    return sandbox;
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
    arena_free(&sandbox->providers_arena);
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

struct sandbox *
sandbox_next(const struct sandbox *sandbox)
{
    return sandbox == NULL ? TAILQ_FIRST(&all) : TAILQ_NEXT(sandbox, entry);
}

uint64_t
sandbox_next_serial(void)
{
    return MAX(last_serial + 1, (uint64_t)clock_wall_ms());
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

struct store_change
sandbox_store_change(struct sandbox *sandbox, struct arena *arena)
{
    sandbox->record->metadata->resource_version++;
    return (struct store_change){
        .action = STORE_PUT,
        .row = { .kind = "sandbox", .workspace = sandbox->workspace, .name = sandbox->name,
                 .owner = sandbox->owner, .body = wire_pack(sandbox->record, arena), },
    };
}
