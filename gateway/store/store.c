#include "gateway/store/store.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "gateway/loop.h"
#include "gateway/store/news.h"

/* How often a shared database hears from us when all is quiet, and when it is away. */
#define HEARTBEAT_MS 1000
#define RECONNECT_MS 200

struct request {
    STAILQ_ENTRY(request) entry;
    struct arena arena;

    int (*run)(struct request *);
    struct database_write write;
    struct store_row key; /* what a list's names start with */

    /* At most one is set. */
    store_written *written;
    store_listed *listed;
    store_roll_called *roll_called;
    void *context;

    int result;
    struct store_rows rows;
    struct strings gateways;
    struct error error;
};

STAILQ_HEAD(requests, request);

static struct {
    pthread_t thread;
    char gateway[STORE_GATEWAY_SIZE];

    pthread_mutex_t queue_lock;
    int doorbell;
    struct requests queue;
    bool closing;

    pthread_mutex_t database_lock;
    struct database *database;

    /* The thread's own. One catching up serves all the requests that were waiting as it began. */
    bool has_caught_up;
    struct error absence; /* why the last one failed; its code is ERROR_NONE if it did not */
    int64_t next_try_ms;
} store = {
    .queue_lock = PTHREAD_MUTEX_INITIALIZER,
    .queue = STAILQ_HEAD_INITIALIZER(store.queue),
    .database_lock = PTHREAD_MUTEX_INITIALIZER,
};

static void
answer(void *context)
{
    cleanup_free struct request *request = context;
    const struct error *error = request->result < 0 ? &request->error : NULL;

    if (request->listed != NULL)
        request->listed(request->context, request->rows, error);
    else if (request->roll_called != NULL)
        request->roll_called(request->context, request->gateways, error);
    else if (request->written != NULL)
        request->written(request->context, error);
    else if (error != NULL)
        log_at(error->code == ERROR_ABORTED ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR,
               "cannot record a change: %s", error->message);
    arena_free(&request->arena);
}

static void
catch_up(void)
{
    bool reached = news_fetch(store.database, &store.absence) == 0;

    if (reached)
        store.absence.code = ERROR_NONE;
    store.has_caught_up = true;
    store.next_try_ms = clock_steady_ms() + (reached ? HEARTBEAT_MS : RECONNECT_MS);
}

static int
run_catch_up(struct request *request)
{
    if (store_is_shared() && !store.has_caught_up && store.absence.code == ERROR_NONE)
        catch_up();
    request->error = store.absence;
    return store.absence.code == ERROR_NONE ? 0 : -1;
}

static int
run_write(struct request *request)
{
    int result = store.database->type->apply(store.database, &request->write, &request->error);

    if (result < 0 && store_is_shared() && request->error.code != ERROR_UNAVAILABLE)
        catch_up();
    return result;
}

static int
run_list(struct request *request)
{
    return store.database->type->select(store.database, &request->key, &request->arena,
                                        &request->rows, &request->error);
}

static int
run_roll_call(struct request *request)
{
    return store.database->type->call_roll(store.database, &request->arena, &request->gateways,
                                           &request->error);
}

/* Returns false if the store is closing, and these are the last. */
static bool
serve_requests(void)
{
    struct requests batch = STAILQ_HEAD_INITIALIZER(batch);

    pthread_mutex_lock(&store.queue_lock);
    STAILQ_CONCAT(&batch, &store.queue);
    bool closing = store.closing;
    pthread_mutex_unlock(&store.queue_lock);

    store.has_caught_up = false;
    for (struct request *request; (request = STAILQ_FIRST(&batch)) != NULL;) {
        STAILQ_REMOVE_HEAD(&batch, entry);

        pthread_mutex_lock(&store.database_lock);
        request->result = request->run(request);
        pthread_mutex_unlock(&store.database_lock);

        loop_post(answer, request);
    }
    return !closing;
}

/* Sets the descriptor to wait on, and returns for how long. */
static int
attend_to_others(int *fd)
{
    const struct database_type *type = store.database->type;

    pthread_mutex_lock(&store.database_lock);
    bool just_lost = type->descriptor(store.database) < 0 && store.absence.code == ERROR_NONE;
    bool is_due =
        type->has_news(store.database) || just_lost || clock_steady_ms() >= store.next_try_ms;

    if (is_due)
        catch_up();
    *fd = type->descriptor(store.database);
    pthread_mutex_unlock(&store.database_lock);

    /* More news may have come in with the answer, and left nothing on the socket. */
    return is_due ? 0 : (int)MAX(store.next_try_ms - clock_steady_ms(), 0);
}

static void *
store_main(UNUSED void *context)
{
    while (serve_requests()) {
        struct pollfd waits[] = { { store.doorbell, POLLIN, 0 }, { -1, POLLIN, 0 } };
        int timeout_ms = store_is_shared() ? attend_to_others(&waits[1].fd) : -1;
        eventfd_t rings;

        if (poll(waits, COUNT(waits), timeout_ms) > 0 && waits[0].revents != 0)
            (void)eventfd_read(store.doorbell, &rings);
    }
    return NULL;
}

static void
close_database(void)
{
    store.database->type->close(store.database);
    store.database = NULL;
    close_fd(&store.doorbell);
}

int
store_open(const char *place, struct error *error)
{
    return store_open_as(place, NULL, error);
}

int
store_open_as(const char *place, const char *gateway, struct error *error)
{
    store.database = database_open(place, gateway, error);
    if (store.database == NULL)
        return -1;

    memcpy(store.gateway, store.database->gateway, sizeof(store.gateway));
    store.closing = false;
    store.doorbell = eventfd(0, EFD_CLOEXEC);

    if (store.doorbell < 0)
        error_errno(error, "cannot make the store's doorbell");
    else if (news_begin(store.database, error) == 0) {
        errno = pthread_create(&store.thread, NULL, store_main, NULL);
        if (errno == 0)
            return 0;
        error_errno(error, "cannot start the store's thread");
    }
    close_database();
    return -1;
}

void
store_close(void)
{
    pthread_mutex_lock(&store.queue_lock);
    store.closing = true;
    pthread_mutex_unlock(&store.queue_lock);
    (void)eventfd_write(store.doorbell, 1);

    pthread_join(store.thread, NULL);
    close_database();
}

int
store_load(const char *kind, struct arena *arena, struct store_rows *rows, struct error *error)
{
    const struct store_row all = { .kind = kind };

    pthread_mutex_lock(&store.database_lock);
    int result = store.database->type->select(store.database, &all, arena, rows, error);
    pthread_mutex_unlock(&store.database_lock);
    return result;
}

int
store_write_now(const struct store_change *change, struct error *error)
{
    const struct database_write write = { change, 1, STORE_SURVIVES_POWER_CUT, news_seen() };

    pthread_mutex_lock(&store.database_lock);
    int result = store.database->type->apply(store.database, &write, error);
    pthread_mutex_unlock(&store.database_lock);
    return result;
}

int
store_call_roll_now(struct arena *arena, struct strings *gateways, struct error *error)
{
    pthread_mutex_lock(&store.database_lock);
    int result = store.database->type->call_roll(store.database, arena, gateways, error);
    pthread_mutex_unlock(&store.database_lock);
    return result;
}

static struct request *
request_new(int (*run)(struct request *), void *context)
{
    struct request *request = xcalloc(1, sizeof(*request));

    request->run = run;
    request->context = context;
    return request;
}

static void
submit(struct request *request)
{
    pthread_mutex_lock(&store.queue_lock);
    bool is_first = STAILQ_EMPTY(&store.queue);
    STAILQ_INSERT_TAIL(&store.queue, request, entry);
    pthread_mutex_unlock(&store.queue_lock);

    if (is_first)
        (void)eventfd_write(store.doorbell, 1);
}

static struct store_row
copy_row(const struct store_row *row, struct arena *arena)
{
    return (struct store_row){
        .kind = arena_strdup(arena, row->kind),
        .workspace = arena_strdup(arena, row->workspace),
        .name = arena_strdup(arena, row->name),
        .owner = row->owner == NULL ? NULL : arena_strdup(arena, row->owner),
        .version = row->version,
        .body = { arena_copy(arena, row->body.data, row->body.size), row->body.size },
    };
}

void
store_write(const struct store_change *changes, size_t count, enum store_durability durability,
            store_written *done, void *context)
{
    struct request *request = request_new(run_write, context);
    struct store_change *copies = arena_alloc(&request->arena, count, sizeof(*copies));

    for (size_t i = 0; i < count; i++) {
        copies[i].action = changes[i].action;
        copies[i].row = copy_row(&changes[i].row, &request->arena);
    }
    request->write = (struct database_write){ copies, count, durability, news_seen() };
    request->written = done;
    submit(request);
}

void
store_list(const char *kind, const char *workspace, const char *prefix, store_listed *done,
           void *context)
{
    struct request *request = request_new(run_list, context);
    struct store_row key = { .kind = kind, .workspace = workspace, .name = prefix };

    request->key = copy_row(&key, &request->arena);
    request->listed = done;
    submit(request);
}

void
store_catch_up(store_written *done, void *context)
{
    struct request *request = request_new(run_catch_up, context);

    request->written = done;
    submit(request);
}

void
store_call_roll(store_roll_called *done, void *context)
{
    struct request *request = request_new(run_roll_call, context);

    request->roll_called = done;
    submit(request);
}

/* The clock keeps the serial of a removed row from coming back after a restart. */
uint64_t
store_next_serial(uint64_t last)
{
    uint16_t scatter;

    if (!store_is_shared())
        return MAX(last + 1, (uint64_t)clock_wall_ms());

    random_bytes(&scatter, sizeof(scatter));
    return MAX(last + 1, (uint64_t)clock_wall_ms() << 16) + scatter;
}

bool
store_is_shared(void)
{
    return store.gateway[0] != '\0';
}

const char *
store_gateway(void)
{
    return store.gateway;
}

const char *
store_own_address(void)
{
    return store.database->own_address;
}
