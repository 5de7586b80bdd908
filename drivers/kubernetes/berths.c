#include "drivers/kubernetes/berths.h"

#include <poll.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"

#define CANCEL_CHECK_MS 100

struct berth {
    struct berths *berths;
    char id[RANDOM_UUID_SIZE];
    unsigned jobs;
    pthread_cond_t stirred;
    bool has_news;

    SSL *connection;
    int64_t parked_ms;
};

static struct berth *
find_or_add(struct berths *berths, const char *id)
{
    struct berth *berth = table_get(&berths->by_id, id);

    if (berth == NULL) {
        berth = xmalloc(sizeof(*berth));
        *berth = (struct berth){ .berths = berths, .stirred = PTHREAD_COND_INITIALIZER };
        (void)snprintf(berth->id, sizeof(berth->id), "%s", id);
        table_put(&berths->by_id, berth->id, berth);
    }
    return berth;
}

static void
free_if_empty(struct berth *berth)
{
    if (berth->jobs == 0 && berth->connection == NULL)
        free(table_remove(&berth->berths->by_id, berth->id));
}

static void
stir(struct berth *berth)
{
    berth->has_news = true;
    pthread_cond_broadcast(&berth->stirred);
}

struct berth *
berth_enter(struct berths *berths, const char *id)
{
    pthread_mutex_lock(&berths->lock);
    struct berth *berth = find_or_add(berths, id);
    berth->jobs++;
    pthread_mutex_unlock(&berths->lock);
    return berth;
}

void
berth_leave(struct berth **berth)
{
    struct berths *berths = (*berth)->berths;

    pthread_mutex_lock(&berths->lock);
    (*berth)->jobs--;
    free_if_empty(take_pointer(berth));
    pthread_mutex_unlock(&berths->lock);
}

SSL *
berth_take(struct berth *berth)
{
    pthread_mutex_lock(&berth->berths->lock);
    SSL *connection = take_pointer(&berth->connection);
    pthread_mutex_unlock(&berth->berths->lock);

    if (connection != NULL &&
        poll(&(struct pollfd){ .fd = SSL_get_fd(connection), .events = POLLRDHUP }, 1, 0) > 0)
        tls_close(&connection);
    return connection;
}

bool
berth_wait(struct berth *berth, int64_t milliseconds, const atomic_bool *cancelled)
{
    pthread_mutex_t *lock = &berth->berths->lock;
    int64_t deadline_ms = clock_steady_ms() + milliseconds;

    pthread_mutex_lock(lock);
    while (!berth->has_news && !*cancelled && clock_steady_ms() < deadline_ms) {
        int64_t until_ms = clock_steady_ms() + CANCEL_CHECK_MS;
        const struct timespec until = { until_ms / 1000, until_ms % 1000 * 1000000 };

        pthread_cond_clockwait(&berth->stirred, lock, CLOCK_MONOTONIC, &until);
    }

    bool had_news = berth->has_news;
    berth->has_news = false;
    pthread_mutex_unlock(lock);
    return had_news;
}

bool
berths_park(struct berths *berths, const char *id, SSL *connection)
{
    pthread_mutex_lock(&berths->lock);
    struct berth *berth = find_or_add(berths, id);
    bool is_awaited = berth->jobs > 0;

    tls_close(&berth->connection);
    berth->connection = connection;
    berth->parked_ms = clock_steady_ms();
    stir(berth);
    pthread_mutex_unlock(&berths->lock);
    return is_awaited;
}

void
berths_stir(struct berths *berths, const char *id)
{
    pthread_mutex_lock(&berths->lock);
    struct berth *berth = table_get(&berths->by_id, id);
    if (berth != NULL)
        stir(berth);
    pthread_mutex_unlock(&berths->lock);
}

void
berths_expire(struct berths *berths, int64_t before_ms)
{
    pthread_mutex_lock(&berths->lock);
    size_t count = berths->by_id.count;
    cleanup_free void **all = table_values(&berths->by_id);

    for (size_t i = 0; i < count; i++) {
        struct berth *berth = all[i];

        if (berth->jobs == 0 && berth->parked_ms < before_ms) {
            tls_close(&berth->connection);
            free_if_empty(berth);
        }
    }
    pthread_mutex_unlock(&berths->lock);
}
