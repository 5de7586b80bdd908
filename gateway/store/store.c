#include "gateway/store/store.h"

#include <pthread.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/store/database.h"

struct request {
    STAILQ_ENTRY(request) entry;
    struct arena arena;

    /* A write, or else a list of the rows that start with `key`. */
    struct store_change *changes;
    size_t n_changes;
    enum store_durability durability;
    struct store_row key;

    store_written *written;
    store_listed *listed;
    void *context;

    int result;
    struct store_rows rows;
    struct error error;
};

static struct {
    pthread_t thread;

    pthread_mutex_t queue_lock;
    pthread_cond_t queue_changed;
    STAILQ_HEAD(, request) queue;
    bool closing;

    pthread_mutex_t database_lock;
    struct database *database;
} store = {
    .queue_lock = PTHREAD_MUTEX_INITIALIZER,
    .queue_changed = PTHREAD_COND_INITIALIZER,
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
    else if (request->written != NULL)
        request->written(request->context, error);
    else if (error != NULL)
        log_error("cannot record a change: %s", error->message);
    arena_free(&request->arena);
}

/* NULL when the store is closing and all is done. */
static struct request *
next_request(void)
{
    pthread_mutex_lock(&store.queue_lock);
    while (STAILQ_EMPTY(&store.queue) && !store.closing)
        pthread_cond_wait(&store.queue_changed, &store.queue_lock);

    struct request *request = STAILQ_FIRST(&store.queue);
    if (request != NULL)
        STAILQ_REMOVE_HEAD(&store.queue, entry);
    pthread_mutex_unlock(&store.queue_lock);
    return request;
}

static void *
store_main(UNUSED void *context)
{
    for (struct request *request; (request = next_request()) != NULL;) {
        const struct store_row *key = &request->key;

        pthread_mutex_lock(&store.database_lock);
        if (request->listed != NULL)
            request->result = database_select(store.database, key->kind, key->workspace, key->name,
                                              &request->arena, &request->rows, &request->error);
        else
            request->result = database_apply(store.database, request->changes, request->n_changes,
                                             request->durability, &request->error);
        pthread_mutex_unlock(&store.database_lock);

        loop_post(answer, request);
    }
    return NULL;
}

char *
store_path(const char *url, struct arena *arena, struct error *error)
{
    const char *path = text_after(url, "sqlite://");

    if (path == NULL)
        path = text_after(url, "sqlite:");

    /* The rest of a URL that we do not know may hold a password. */
    if (text_empty(path)) {
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "the database URL \"%.*s:...\" is not sqlite:PATH or sqlite::memory:",
                  (int)strcspn(url, ":"), url);
        return NULL;
    }

    /* OpenShell's URLs end with ?mode=rwc, which is what we do anyway. */
    return arena_copy(arena, path, strlen(path) - (text_ends_with(path, "?mode=rwc") ? 9 : 0));
}

int
store_open(const char *path, struct error *error)
{
    store.database = database_open(path, error);
    if (store.database == NULL)
        return -1;

    store.closing = false;
    errno = pthread_create(&store.thread, NULL, store_main, NULL);
    if (errno != 0) {
        error_errno(error, "cannot start the store's thread");
        database_close(take_pointer(&store.database));
        return -1;
    }
    return 0;
}

/* SQLite is a file that we hold open. */
bool
store_is_available(void)
{
    return true;
}

void
store_close(void)
{
    pthread_mutex_lock(&store.queue_lock);
    store.closing = true;
    pthread_cond_signal(&store.queue_changed);
    pthread_mutex_unlock(&store.queue_lock);

    pthread_join(store.thread, NULL);
    database_close(take_pointer(&store.database));
}

int
store_load(const char *kind, struct arena *arena, struct store_rows *rows, struct error *error)
{
    pthread_mutex_lock(&store.database_lock);
    int result = database_select(store.database, kind, NULL, NULL, arena, rows, error);
    pthread_mutex_unlock(&store.database_lock);
    return result;
}

int
store_write_now(const struct store_change *change, struct error *error)
{
    pthread_mutex_lock(&store.database_lock);
    int result = database_apply(store.database, change, 1, STORE_SURVIVES_POWER_CUT, error);
    pthread_mutex_unlock(&store.database_lock);
    return result;
}

static void
submit(struct request *request)
{
    pthread_mutex_lock(&store.queue_lock);
    STAILQ_INSERT_TAIL(&store.queue, request, entry);
    pthread_cond_signal(&store.queue_changed);
    pthread_mutex_unlock(&store.queue_lock);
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
    struct request *request = xcalloc(1, sizeof(*request));

    request->changes = arena_alloc(&request->arena, count, sizeof(*changes));
    for (size_t i = 0; i < count; i++) {
        request->changes[i].action = changes[i].action;
        request->changes[i].row = copy_row(&changes[i].row, &request->arena);
    }
    request->n_changes = count;
    request->durability = durability;
    request->written = done;
    request->context = context;
    submit(request);
}

void
store_list(const char *kind, const char *workspace, const char *prefix, store_listed *done,
           void *context)
{
    struct request *request = xcalloc(1, sizeof(*request));
    struct store_row key = { .kind = kind, .workspace = workspace, .name = prefix };

    request->key = copy_row(&key, &request->arena);
    request->listed = done;
    request->context = context;
    submit(request);
}
