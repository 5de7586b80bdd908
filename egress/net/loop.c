#include "egress/net/loop.h"

#include <uv.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/nudge.h"

/* libuv lets half of its threads wait for a resolver. */
#define THREADS "16"

struct task {
    uv_timer_t timer;
    int64_t wake_ms; /* while the timer runs */
    void (*run)(void *context);
    void *context;
};

struct poller {
    struct watch watch;
    uv_poll_t poll;
    int events;
    struct task *task;
};

struct query {
    struct lookup lookup;
    uv_getaddrinfo_t request;
    struct task *task; /* NULL once nobody waits */
};

static uv_loop_t loop;

static void
must(int status, const char *what)
{
    if (status < 0)
        log_fatal("cannot %s: %s", what, uv_strerror(status));
}

void
loop_open(void)
{
    (void)setenv("UV_THREADPOOL_SIZE", THREADS, 1);
    must(uv_loop_init(&loop), "make an event loop");
}

int
loop_nudge(struct error *error)
{
    return nudge_open(&loop, error);
}

void
loop_run(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    log_fatal("the event loop has nothing to wait for");
}

int64_t
loop_now(void)
{
    return (int64_t)uv_now(&loop);
}

static void
free_owner(uv_handle_t *handle)
{
    free(handle->data);
}

struct task *
task_new(void (*run)(void *context), void *context)
{
    struct task *task = xmalloc(sizeof(*task));

    *task = (struct task){ .run = run, .context = context, .timer.data = task };
    must(uv_timer_init(&loop, &task->timer), "make a timer");
    return task;
}

void
task_free(struct task *task)
{
    uv_close((uv_handle_t *)&task->timer, free_owner);
}

static void
run_task(const struct task *task)
{
    nudge_start();
    task->run(task->context);
}

static void
timer_fired(uv_timer_t *timer)
{
    run_task(timer->data);
}

static void
wake_at(struct task *task, int64_t time_ms)
{
    if (uv_is_active((uv_handle_t *)&task->timer) && task->wake_ms <= time_ms)
        return;

    task->wake_ms = time_ms;
    uv_timer_start(&task->timer, timer_fired, (uint64_t)(time_ms - loop_now()), 0);
}

bool
task_due(struct task *task, int64_t deadline_ms)
{
    if (deadline_ms <= loop_now())
        return true;

    wake_at(task, deadline_ms);
    return false;
}

void
task_wake(struct task *task)
{
    wake_at(task, loop_now());
}

struct watch *
watch_open(struct task *task, int fd)
{
    struct poller *poller = xmalloc(sizeof(*poller));

    *poller = (struct poller){ .watch.fd = fd, .task = task, .poll.data = poller };
    must(uv_poll_init(&loop, &poller->poll, fd), "watch a socket");
    return &poller->watch;
}

static void
socket_ready(uv_poll_t *poll, int status, int events)
{
    struct poller *poller = poll->data;

    /* libuv stops watching a socket that has an error. */
    if (status < 0) {
        poller->events = 0;
        events = UV_READABLE | UV_WRITABLE;
    }

    poller->watch.readable |= (events & UV_READABLE) != 0;
    poller->watch.writable |= (events & UV_WRITABLE) != 0;
    run_task(poller->task);
}

void
watch_want(struct watch *watch, bool read, bool write)
{
    struct poller *poller = CONTAINER_OF(watch, struct poller, watch);
    int events = (read ? UV_READABLE : 0) | (write ? UV_WRITABLE : 0);

    if (events != poller->events)
        must(uv_poll_start(&poller->poll, events, socket_ready), "watch a socket");
    poller->events = events;
}

void
watch_close(struct watch *watch)
{
    if (watch == NULL)
        return;

    uv_close((uv_handle_t *)&CONTAINER_OF(watch, struct poller, watch)->poll, free_owner);
    close_fd(&watch->fd);
}

static void
resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *results)
{
    struct query *query = CONTAINER_OF(request, struct query, request);
    struct lookup *lookup = &query->lookup;

    for (struct addrinfo *at = results; at && lookup->count < LOOKUP_MAX_ADDRESSES;
         at = at->ai_next)
        lookup->count += address_from_socket(at->ai_addr, &lookup->addresses[lookup->count]);
    uv_freeaddrinfo(results);

    lookup->done = true;
    lookup->failure = uv_strerror(status < 0 ? status : UV_EAI_NODATA);
    if (query->task != NULL)
        run_task(query->task);
    else
        free(query);
}

struct lookup *
lookup_start(struct task *task, const char *host)
{
    static const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    struct query *query = xcalloc(1, sizeof(*query));
    struct lookup *lookup = &query->lookup;

    query->task = task;
    if (address_parse(host, &lookup->addresses[0])) {
        lookup->count = 1;
        lookup->done = true;
        return lookup;
    }

    int status = uv_getaddrinfo(&loop, &query->request, resolved, host, NULL, &hints);
    if (status < 0) {
        lookup->failure = uv_strerror(status);
        lookup->done = true;
    }
    return lookup;
}

void
lookup_free(struct lookup *lookup)
{
    if (lookup == NULL)
        return;

    struct query *query = CONTAINER_OF(lookup, struct query, lookup);
    if (lookup->done) {
        free(query);
        return;
    }

    query->task = NULL;
    (void)uv_cancel((uv_req_t *)&query->request);
}
