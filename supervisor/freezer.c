#include "supervisor/freezer.h"

#include <signal.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "supervisor/census.h"
#include "supervisor/loop.h"

/* The kernel tells only a parent of a stop, so we look again, less often as time goes by. */
#define PAUSE_DIVISOR 4

/* After this long the order is given up, and a thread that waits in the kernel is let be. */
#define ORDERLY_MS 2000
#define PATIENCE_MS 15000

/* A process that we have met. */
struct subject {
    pid_t pid;
    unsigned round; /* in which we stopped it; 0 if its user did */
};

static void take_round(struct timer *);

static struct timer next_round = { .due = take_round };
static void (*report)(const struct error *);
static int64_t began_ms;
static unsigned rounds;
static bool has_stopped_all;

/* Sorted by pid between rounds. */
static struct buffer subjects;

static size_t
count_subjects(void)
{
    return subjects.size / sizeof(struct subject);
}

static void
sort_subjects(int (*compare)(const void *, const void *))
{
    if (subjects.size > 0)
        qsort(subjects.data, count_subjects(), sizeof(struct subject), compare);
}

static int
by_pid(const void *left, const void *right)
{
    return ((const struct subject *)left)->pid - ((const struct subject *)right)->pid;
}

/* Within a round, a child mostly has a higher pid than its parent. */
static int
latest_first(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;

    return a->round != b->round ? (int)(b->round - a->round) : b->pid - a->pid;
}

static struct subject *
find_subject(pid_t pid, size_t n_sorted)
{
    const struct subject key = { .pid = pid };

    return n_sorted == 0 ? NULL : bsearch(&key, subjects.data, n_sorted, sizeof(key), by_pid);
}

static bool
may_stop(const struct census *census, const struct process *process)
{
    const struct process *parent = census_find(census, process->parent);

    return has_stopped_all || parent == NULL || parent->activity <= ACTIVITY_TRACED;
}

/* Returns whether the process is at rest, and will stay so. */
static bool
attend(const struct census *census, const struct process *process, size_t n_sorted, bool hurried)
{
    struct subject *known = find_subject(process->pid, n_sorted);
    struct subject subject = { .pid = process->pid, .round = rounds };
    bool is_ours = known != NULL && known->round > 0;

    if (is_ours && process->activity <= (hurried ? ACTIVITY_IN_KERNEL : ACTIVITY_TRACED))
        return true;

    bool is_users = process->activity == ACTIVITY_STOPPED && (known != NULL || !has_stopped_all);
    if (is_users)
        subject.round = 0;
    else if (!may_stop(census, process))
        return false;
    else if (kill(process->pid, SIGSTOP) < 0)
        return true; /* It has gone, or the engine's admin started it as another user. */

    if (known == NULL)
        buffer_append(&subjects, &subject, sizeof(subject));
    else if (!is_ours)
        *known = subject;
    return is_users;
}

/* Returns a process that is not yet at rest, or 0, or -1. */
static pid_t
attend_to_all(bool hurried, struct error *error)
{
    cleanup_census struct census census = { 0 };
    size_t n_sorted = count_subjects();
    pid_t restless = 0;

    if (census_take(&census, error) < 0)
        return -1;

    rounds++;
    for (size_t i = 0; i < census.count; i++) {
        if (!attend(&census, &census.processes[i], n_sorted, hurried))
            restless = census.processes[i].pid;
    }
    sort_subjects(by_pid);
    return restless;
}

static void
take_round(UNUSED struct timer *timer)
{
    int64_t spent_ms = clock_steady_ms() - began_ms;
    bool hurried = spent_ms > ORDERLY_MS;
    struct error error;
    pid_t restless = attend_to_all(hurried, &error);

    /* What forks and exits without pause is in no listing, but no fork can slip past this. */
    if (restless >= 0 && !has_stopped_all && (restless == 0 || hurried)) {
        kill(-1, SIGSTOP);
        has_stopped_all = true;
        restless = attend_to_all(hurried, &error);
    }

    if (restless > 0 && spent_ms < PATIENCE_MS) {
        timer_start(&next_round, (uint64_t)(1 + spent_ms / PAUSE_DIVISOR));
        return;
    }
    if (restless > 0)
        error_set(&error, ERROR_DEADLINE_EXCEEDED, "process %d has not stopped after %d s",
                  restless, PATIENCE_MS / 1000);
    report(restless == 0 ? NULL : &error);
}

void
freezer_start(void (*done)(const struct error *))
{
    report = done;
    began_ms = clock_steady_ms();
    timer_start(&next_round, 0);
}

void
freezer_thaw(void)
{
    sort_subjects(latest_first);
    for (size_t i = 0; i < count_subjects(); i++) {
        const struct subject *subject = (const struct subject *)(void *)subjects.data + i;

        if (subject->round > 0)
            kill(subject->pid, SIGCONT);
    }

    timer_stop(&next_round);
    buffer_free(&subjects);
    rounds = 0;
    has_stopped_all = false;
}
