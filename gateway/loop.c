#include "gateway/loop.h"

#include <pthread.h>
#include <uv.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/nudge.h"

struct letter {
    STAILQ_ENTRY(letter) entry;
    loop_callback *callback;
    void *context;
};

STAILQ_HEAD(letters, letter);

struct timer {
    uv_timer_t handle;
    loop_callback *callback;
    void *context;
};

struct poller {
    uv_poll_t handle;
    int wanted;
    void (*ready)(void *context, int events);
    void *context;
};

static uv_loop_t loop;
static uv_async_t doorbell;
static pthread_mutex_t mailbox_lock = PTHREAD_MUTEX_INITIALIZER;
static struct letters mailbox = STAILQ_HEAD_INITIALIZER(mailbox);

static void
empty_mailbox(UNUSED uv_async_t *handle)
{
    nudge_start();

    pthread_mutex_lock(&mailbox_lock);
    struct letter *next = STAILQ_FIRST(&mailbox);
    STAILQ_INIT(&mailbox);
    pthread_mutex_unlock(&mailbox_lock);

    while (next != NULL) {
        cleanup_free struct letter *letter = next;

        next = STAILQ_NEXT(letter, entry);
        letter->callback(letter->context);
    }
}

int
loop_open(struct error *error)
{
    int result = uv_loop_init(&loop);

    if (result == 0)
        result = uv_async_init(&loop, &doorbell, empty_mailbox);
    if (result < 0)
        return error_set(error, ERROR_INTERNAL, "cannot make an event loop: %s",
                         uv_strerror(result));
    return nudge_open(&loop, error);
}

void
loop_run(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    nudge_stop();
}

void
loop_stop(void)
{
    uv_stop(&loop);
}

void
loop_post(loop_callback *callback, void *context)
{
    struct letter *letter = xmalloc(sizeof(*letter));

    *letter = (struct letter){ .callback = callback, .context = context };
    pthread_mutex_lock(&mailbox_lock);
    STAILQ_INSERT_TAIL(&mailbox, letter, entry);
    pthread_mutex_unlock(&mailbox_lock);
    uv_async_send(&doorbell);
}

/* The handle is the first member of what it frees. */
static void
free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void
timer_fired(uv_timer_t *handle)
{
    struct timer *timer = CONTAINER_OF(handle, struct timer, handle);

    nudge_start();
    timer->callback(timer->context);
}

struct timer *
timer_new(loop_callback *callback, void *context)
{
    struct timer *timer = xmalloc(sizeof(*timer));

    *timer = (struct timer){ .callback = callback, .context = context };
    uv_timer_init(&loop, &timer->handle);
    return timer;
}

void
timer_start(struct timer *timer, uint64_t milliseconds)
{
    uv_update_time(&loop);
    uv_timer_start(&timer->handle, timer_fired, milliseconds, 0);
}

void
timer_stop(struct timer *timer)
{
    uv_timer_stop(&timer->handle);
}

void
timer_free(struct timer *timer)
{
    if (timer != NULL)
        uv_close((uv_handle_t *)&timer->handle, free_handle);
}

static void
poller_fired(uv_poll_t *handle, int status, int events)
{
    struct poller *poller = CONTAINER_OF(handle, struct poller, handle);
    int wanted = poller->wanted;

    /* libuv stops watching after an error, but the owner may still have bytes to read. */
    if (status < 0) {
        poller->wanted = 0;
        poller_want(poller, wanted);
        events = UV_READABLE | UV_WRITABLE;
    }

    int ready =
        (events & UV_READABLE ? POLLER_READ : 0) | (events & UV_WRITABLE ? POLLER_WRITE : 0);
    nudge_start();
    poller->ready(poller->context, ready & wanted);
}

struct poller *
poller_new(int fd, void (*ready)(void *context, int events), void *context)
{
    struct poller *poller = xmalloc(sizeof(*poller));

    *poller = (struct poller){ .ready = ready, .context = context };
    int result = uv_poll_init(&loop, &poller->handle, fd);
    if (result < 0)
        log_fatal("cannot watch descriptor %d: %s", fd, uv_strerror(result));
    return poller;
}

void
poller_want(struct poller *poller, int events)
{
    if (events == poller->wanted)
        return;

    poller->wanted = events;
    uv_poll_start(&poller->handle,
                  (events & POLLER_READ ? UV_READABLE : 0) |
                      (events & POLLER_WRITE ? UV_WRITABLE : 0),
                  poller_fired);
}

void
poller_free(struct poller *poller)
{
    if (poller != NULL)
        uv_close((uv_handle_t *)&poller->handle, free_handle);
}
