#include "supervisor/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"

/* Far more commands than a sandbox will run, yet exact in a double, as some programs hold it. */
#define FIRST_TAG ((rlim_t)1 << 52)

#define MAX_CHASES 10000
#define MIN_SWEEPS 2
#define MAX_SWEEPS 8

/* Opened early, so that killing needs no free descriptor. */
static int processes = -1;
static int load_average = -1;

/* Tags count down because they are our own hard limit, which can only be lowered. */
static rlim_t last_tag;

int
tree_open(struct error *error)
{
    struct rlimit locks;

    processes = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (processes < 0 || getrlimit(RLIMIT_LOCKS, &locks) < 0)
        return error_errno(error, "cannot open /proc");

    load_average = openat(processes, "loadavg", O_RDONLY | O_CLOEXEC);
    last_tag = MIN(locks.rlim_max, FIRST_TAG);
    return 0;
}

int
tree_begin(struct tree *tree, struct error *error)
{
    if (last_tag == 0)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the sandbox's limit on file locks, which tells commands apart, is used "
                         "up; start the gateway or engine with `ulimit -x unlimited`");

    *tree = (struct tree){ .tag = --last_tag };
    if (setrlimit(RLIMIT_LOCKS, &(struct rlimit){ tree->tag, tree->tag }) < 0)
        return error_errno(error, "cannot tag the command");
    return 0;
}

static void
kill_if_tagged(pid_t pid, rlim_t tag)
{
    struct rlimit locks;

    if (pid > 1 && prlimit(pid, RLIMIT_LOCKS, NULL, &locks) == 0 && locks.rlim_max == tag)
        kill(pid, SIGKILL);
}

static void
kill_listed(rlim_t tag)
{
    _Alignas(struct dirent64) char entries[4 * KIB];
    ssize_t size;

    lseek(processes, 0, SEEK_SET);
    while ((size = getdents64(processes, entries, sizeof(entries))) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);

            kill_if_tagged((pid_t)strtol(entry->d_name, NULL, 10), tag);
            at += entry->d_reclen;
        }
    }
}

/* The pid that our namespace gave out last is the last word of /proc/loadavg. */
static pid_t
newest_pid(void)
{
    char text[128] = "";
    const char *word = pread(load_average, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ' ') : 0;

    return word == NULL ? 0 : (pid_t)strtol(word, NULL, 10);
}

/*
 * A process that forks and exits without pause is never where a listing says. So after the listing
 * we follow the pids in the order that they were given out, which is quicker than any fork. A
 * killed process cannot finish a fork, so once we have caught up there is none left to make one.
 * Returns false if the numbers wrapped round.
 */
static bool
sweep(rlim_t tag)
{
    pid_t checked = newest_pid();

    kill_listed(tag);
    for (int i = 0; i < MAX_CHASES; i++) {
        pid_t newest = newest_pid();

        if (newest <= checked)
            return newest == checked;
        while (checked < newest)
            kill_if_tagged(++checked, tag);
    }
    return false;
}

void
tree_kill(const struct tree *tree)
{
    /* The group goes at one stroke, so that no shell in it gets to react to a child's death. */
    if (tree->root > 0)
        kill(-tree->root, SIGKILL);

    /* The second is for a child that had its pid before the first, but was not listed in time. */
    for (int i = 0, complete = 0; i < MAX_SWEEPS && complete < MIN_SWEEPS; i++)
        complete += sweep(tree->tag);
}
