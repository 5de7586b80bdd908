/*
 * loop_work: a thread for each piece of work. libuv's pool is of a fixed size, so a few long image
 * pulls would starve every other job; these threads come with the work and leave none idle.
 */
#include <pthread.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/memory.h"
#include "gateway/loop.h"

#define WORKER_STACK_SIZE MIB

struct work {
    STAILQ_ENTRY(work) entry;
    loop_callback *run;
    loop_callback *done;
    void *context;
};

static STAILQ_HEAD(, work) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static unsigned running;

static void start_waiting(void);

static void
work_done(void *context)
{
    cleanup_free struct work *work = context;

    running--;
    work->done(work->context);
    start_waiting();
}

static void *
worker_main(void *context)
{
    struct work *work = context;

    work->run(work->context);
    loop_post(work_done, work);
    return NULL;
}

static int
start_thread(struct work *work)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_SIZE);
    int result = pthread_create(&thread, &attributes, worker_main, work);
    pthread_attr_destroy(&attributes);
    return result;
}

static void
start_waiting(void)
{
    while (running < LOOP_MAX_WORKERS && !STAILQ_EMPTY(&waiting)) {
        struct work *work = STAILQ_FIRST(&waiting);
        int result = start_thread(work);

        /* The end of another worker brings the next try. With none, slow is better than never. */
        if (result != 0 && running > 0)
            return;

        STAILQ_REMOVE_HEAD(&waiting, entry);
        running++;
        if (result != 0) {
            log_warn("cannot start a thread: %s", strerror(result));
            worker_main(work);
        }
    }
}

void
loop_work(loop_callback *run, loop_callback *done, void *context)
{
    struct work *work = xmalloc(sizeof(*work));

    *work = (struct work){ .run = run, .done = done, .context = context };
    STAILQ_INSERT_TAIL(&waiting, work, entry);
    start_waiting();
}
