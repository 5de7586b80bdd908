#include "supervisor/spawner.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "supervisor/filter.h"
#include "supervisor/landlock.h"

#define THREAD_STACK_SIZE (512 * KIB)
#define CHILD_STACK_SIZE (32 * KIB)
#define MAX_EXEC_SECONDS 10

struct confinement {
    int ruleset;
    bool writes_to_host;
    struct error *error;
    int result;
};

static sem_t asked;
static sem_t answered;

static struct {
    int (*child)(void *);
    void *context;
    bool copies_memory;
    pid_t pid; /* set by the kernel as soon as there is a child */
    int error;
} job;

/* Not inlined, so that the child's stack does not push the rest of the thread's onto new pages. */
__attribute__((noinline)) static void
run_job(void)
{
    alignas(16) char stack[CHILD_STACK_SIZE];
    int flags = CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID | SIGCHLD;

    if (clone(job.child, stack + sizeof(stack), flags, job.context, &job.pid) < 0)
        job.error = errno;
}

/* The main thread is waiting for us, so it holds no lock that the child could need. */
static void
fork_job(void)
{
    pid_t pid = fork();

    if (pid == 0)
        _exit(job.child(job.context));
    if (pid < 0)
        job.error = errno;
    __atomic_store_n(&job.pid, pid, __ATOMIC_RELAXED);
}

static void *
serve(void *context)
{
    struct confinement *confinement = context;

    if (confinement->ruleset >= 0 && landlock_enter(confinement->ruleset) < 0)
        confinement->result = error_errno(confinement->error, "cannot enforce the Landlock rules");
    else
        confinement->result = filter_enter(confinement->writes_to_host, confinement->error);

    for (;;) {
        sem_post(&answered);
        TEMP_FAILURE_RETRY(sem_wait(&asked));
        if (job.copies_memory)
            fork_job();
        else
            run_job();
    }
    return NULL;
}

int
spawner_start(int ruleset, bool writes_to_host, struct error *error)
{
    struct confinement confinement = { ruleset, writes_to_host, .error = error };
    pthread_attr_t attributes;
    pthread_t thread;

    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int failure = pthread_create(&thread, &attributes, serve, &confinement);
    pthread_attr_destroy(&attributes);
    if (failure != 0) {
        errno = failure;
        return error_errno(error, "cannot start a thread");
    }

    TEMP_FAILURE_RETRY(sem_wait(&answered));
    return confinement.result;
}

static int
wait_a_second(void)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    return sem_clockwait(&answered, CLOCK_MONOTONIC, &deadline);
}

static pid_t
spawn(int (*child)(void *), void *context, bool copies_memory)
{
    job.copies_memory = copies_memory;
    job.child = child;
    job.context = context;
    job.pid = job.error = 0;
    sem_post(&asked);

    /* A command may stop the child, or hold a lease on its program. Neither may hang us. */
    for (int seconds = 1; wait_a_second() < 0; seconds++) {
        pid_t pid = __atomic_load_n(&job.pid, __ATOMIC_RELAXED);

        if (pid > 0)
            kill(pid, seconds < MAX_EXEC_SECONDS ? SIGCONT : SIGKILL);
    }

    errno = job.error;
    return job.error != 0 ? -1 : job.pid;
}

pid_t
spawner_vfork(int (*child)(void *), void *context)
{
    return spawn(child, context, false);
}

pid_t
spawner_fork(int (*child)(void *), void *context)
{
    return spawn(child, context, true);
}
