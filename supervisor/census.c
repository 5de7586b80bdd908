#include "supervisor/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "base/memory.h"

static bool
has_gone(void)
{
    return errno == ENOENT || errno == ESRCH;
}

/* The next entry that is a number, or 0. */
static pid_t
next_pid(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid > 1)
            return pid;
    }
    return 0;
}

static enum activity
activity_of(char state)
{
    switch (state) {
    case 'Z':
    case 'X':
        return ACTIVITY_ENDED;
    case 'T':
        return ACTIVITY_STOPPED;
    case 't':
        return ACTIVITY_TRACED;
    case 'D':
        return ACTIVITY_IN_KERNEL;
    default:
        return ACTIVITY_RUNNING;
    }
}

/* The line is "PID (NAME) STATE PARENT ...", and the name may have anything in it. */
static int
add_thread(struct process *process, DIR *threads, pid_t thread)
{
    char path[32], line[256] = "";

    (void)snprintf(path, sizeof(path), "%d/stat", thread);
    cleanup_fd int fd = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, line, sizeof(line) - 1) < 0)
        return has_gone() ? 0 : -1;

    const char *rest = strrchr(line, ')');
    if (rest != NULL && strlen(rest) > strlen(") S ")) {
        process->activity = MAX(process->activity, activity_of(rest[2]));
        process->parent = (pid_t)strtol(rest + 3, NULL, 10);
    }
    return 0;
}

static int
examine(struct process *process, struct error *error)
{
    char path[32];
    int result = 0;

    (void)snprintf(path, sizeof(path), "/proc/%d/task", process->pid);
    DIR *threads = opendir(path);
    if (threads == NULL)
        return has_gone() ? 0 : error_errno(error, "cannot open %s", path);

    for (pid_t thread; result == 0 && (thread = next_pid(threads)) != 0;) {
        if (add_thread(process, threads, thread) < 0)
            result = error_errno(error, "cannot read %s", path);
    }
    closedir(threads);
    return result;
}

/* /proc lists processes in the order of their pids. */
int
census_take(struct census *census, struct error *error)
{
    DIR *all = opendir("/proc");
    int result = 0;

    if (all == NULL)
        return error_errno(error, "cannot open /proc");

    for (pid_t pid; result == 0 && (pid = next_pid(all)) != 0;) {
        struct process process = { .pid = pid };

        result = examine(&process, error);
        if (process.activity != ACTIVITY_ENDED) {
            census->processes =
                xreallocarray(census->processes, census->count + 1, sizeof(process));
            census->processes[census->count++] = process;
        }
    }
    closedir(all);
    return result;
}

void
census_free(struct census *census)
{
    free(take_pointer(&census->processes));
    census->count = 0;
}

static int
compare_pid(const void *pid, const void *process)
{
    return *(const pid_t *)pid - ((const struct process *)process)->pid;
}

const struct process *
census_find(const struct census *census, pid_t pid)
{
    if (census->count == 0)
        return NULL;
    return bsearch(&pid, census->processes, census->count, sizeof(struct process), compare_pid);
}
