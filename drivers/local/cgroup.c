#include "drivers/local/cgroup.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "drivers/local/layout.h"

#define MAX_TEXT (64 * KIB)
#define REMOVE_TIMEOUT_MS 5000

/* The kernel's own bounds, and the period that it uses by default. */
#define MAX_PIDS 4194304
#define MIN_QUOTA_US 1000
#define PERIOD_US 100000

/* The supervisor caps commands by itself; this keeps room for it when they are at their cap. */
#define SPARE_PIDS 16

/* One of the sandbox's cgroups. */
struct cgroup {
    struct arena *arena;
    const char *path;
    bool unified;
};

static const char *
file_of(const struct cgroup *cgroup, const char *name)
{
    return arena_printf(cgroup->arena, "%s/%s", cgroup->path, name);
}

static int
set_number(const struct cgroup *cgroup, const char *name, uint64_t value, struct error *error)
{
    return file_set(AT_FDCWD, file_of(cgroup, name), arena_printf(cgroup->arena, "%" PRIu64, value),
                    error);
}

static int
limit_cpu(const struct cgroup *cgroup, const struct driver_sandbox *sandbox, struct error *error)
{
    uint64_t period = PERIOD_US;

    if (sandbox->cpu_millicores * period / 1000 < MIN_QUOTA_US)
        period *= 10;

    uint64_t quota = sandbox->cpu_millicores * period / 1000;
    if (cgroup->unified)
        return file_set(AT_FDCWD, file_of(cgroup, "cpu.max"),
                        arena_printf(cgroup->arena, "%" PRIu64 " %" PRIu64, quota, period), error);

    if (set_number(cgroup, "cpu.cfs_period_us", period, error) < 0)
        return -1;
    return set_number(cgroup, "cpu.cfs_quota_us", quota, error);
}

static int
limit_memory(const struct cgroup *cgroup, const struct driver_sandbox *sandbox, struct error *error)
{
    const char *memory = cgroup->unified ? "memory.max" : "memory.limit_in_bytes";
    const char *swap = cgroup->unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
    struct sysinfo host;

    if (set_number(cgroup, memory, sandbox->memory_bytes, error) < 0)
        return -1;

    /* v2 limits swap by itself, and v1 the sum of the two. */
    if (set_number(cgroup, swap, cgroup->unified ? 0 : sandbox->memory_bytes, error) == 0)
        return 0;
    if (error->number != ENOENT)
        return -1;
    if (sysinfo(&host) == 0 && host.totalswap == 0)
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "this host has swap that cgroups do not count; boot it with swapaccount=1");
}

static int
limit_pids(const struct cgroup *cgroup, const struct driver_sandbox *sandbox, struct error *error)
{
    return set_number(cgroup, "pids.max",
                      MIN((uint64_t)sandbox->max_processes + SPARE_PIDS, MAX_PIDS), error);
}

static const struct limit {
    enum controller controller;
    const char *name;
    int (*set)(const struct cgroup *, const struct driver_sandbox *, struct error *);
} limits[] = {
    { CONTROLLER_CPU, "cpu", limit_cpu },
    { CONTROLLER_MEMORY, "memory", limit_memory },
    { CONTROLLER_PIDS, "pids", limit_pids },
};

static unsigned
controllers_for(const struct driver_sandbox *sandbox)
{
    return CONTROLLER_TRACKING | (sandbox->cpu_millicores > 0 ? CONTROLLER_CPU : 0) |
           (sandbox->memory_bytes > 0 ? CONTROLLER_MEMORY : 0) |
           (sandbox->max_processes > 0 ? CONTROLLER_PIDS : 0);
}

int
cgroup_admit(const struct hierarchies *hierarchies, const struct driver_sandbox *sandbox,
             struct error *error)
{
    unsigned needed = controllers_for(sandbox) & (CONTROLLER_CPU | CONTROLLER_MEMORY);

    if (sandbox->memory_bytes > 0 && sandbox->memory_bytes < CGROUP_MIN_MEMORY)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "a memory limit of %" PRIu64 " bytes is too small: the least is %zuMi",
                         sandbox->memory_bytes, CGROUP_MIN_MEMORY / MIB);
    if (sandbox->cpu_millicores > CGROUP_MAX_MILLICORES)
        return error_set(error, ERROR_INVALID_ARGUMENT, "a cpu limit may be at most %d",
                         CGROUP_MAX_MILLICORES / 1000);

    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++)
        if ((needed & limit->controller) && !hierarchies_with(hierarchies, limit->controller))
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "a %s limit cannot be enforced, because the gateway may write no "
                             "cgroup with that controller: " CGROUP_REMEDY,
                             limit->name);
    return 0;
}

/* v2 gives a cgroup only the controllers that its parent hands down. */
static int
hand_down(const struct cgroup *cgroup, const struct limit *limit, struct error *error)
{
    if (!cgroup->unified)
        return 0;
    return file_set(AT_FDCWD, file_of(cgroup, "../cgroup.subtree_control"),
                    arena_printf(cgroup->arena, "+%s", limit->name), error);
}

static int
make_one(const struct cgroup *cgroup, unsigned controllers, const struct driver_sandbox *sandbox,
         struct error *error)
{
    if (mkdir(cgroup->path, 0755) < 0 && errno != EEXIST)
        return error_errno(error, "cannot make the cgroup %s", cgroup->path);

    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++)
        if ((controllers & limit->controller) &&
            (hand_down(cgroup, limit, error) < 0 || limit->set(cgroup, sandbox, error) < 0))
            return error_wrap(error, "cannot set the %s limit", limit->name);
    return 0;
}

static const char *
memory_events_of(const struct cgroup *cgroup)
{
    return file_of(cgroup, cgroup->unified ? "memory.events" : "memory.oom_control");
}

static void
add_flags(const struct cgroup *cgroup, unsigned controllers, struct strings *command)
{
    strings_add(command, cgroup->arena, cgroup->unified ? "--cgroup-v2" : "--cgroup-v1");
    strings_add(command, cgroup->arena, cgroup->path);

    if (controllers & CONTROLLER_MEMORY) {
        strings_add(command, cgroup->arena, "--memory-events");
        strings_add(command, cgroup->arena, memory_events_of(cgroup));
    }
}

int
cgroup_make(const struct hierarchies *hierarchies, const struct driver_sandbox *sandbox, int folder,
            struct arena *arena, struct strings *command, struct error *error)
{
    cleanup_fd int list = -1;

    /* The gateway that admitted the sandbox may have had cgroups that this one lacks. */
    if (cgroup_admit(hierarchies, sandbox, error) < 0)
        return -1;

    for (size_t i = 0; i < hierarchies->count; i++) {
        const struct hierarchy *hierarchy = &hierarchies->items[i];
        unsigned controllers = hierarchy->controllers & controllers_for(sandbox);
        struct cgroup cgroup = {
            .arena = arena,
            .path = arena_printf(arena, "%s/nacre-%s", hierarchy->folder, sandbox->id),
            .unified = hierarchy->unified,
        };

        if (controllers == 0)
            continue;

        if (list < 0)
            list = openat(folder, LOCAL_CGROUPS, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        if (list < 0 || dprintf(list, "%s\n", cgroup.path) < 0)
            return error_errno(error, "cannot record the sandbox's cgroups");

        if (make_one(&cgroup, controllers, sandbox, error) < 0)
            return -1;
        add_flags(&cgroup, controllers, command);
    }
    return 0;
}

static int
read_list(int folder, struct arena *arena, struct strings *paths, struct error *error)
{
    char *text = file_read_text(folder, LOCAL_CGROUPS, MAX_TEXT, arena, error);

    if (text == NULL)
        return error->number == ENOENT ? 0 : -1;

    /* A line without its end was cut short, and may name some other cgroup. */
    for (char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
        *end = '\0';
        strings_add(paths, arena, text);
    }
    return 0;
}

static bool
counts_a_kill(const struct cgroup *cgroup)
{
    struct error ignored;
    const char *events =
        file_read_text(AT_FDCWD, memory_events_of(cgroup), MAX_TEXT, cgroup->arena, &ignored);

    return events != NULL && strstr(events, "\noom_kill ") && !strstr(events, "\noom_kill 0\n");
}

bool
cgroup_ran_out_of_memory(int folder)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings paths = { 0 };
    struct error ignored;

    (void)read_list(folder, &arena, &paths, &ignored);
    for (size_t i = 0; i < paths.count; i++)
        if (counts_a_kill(&(struct cgroup){ &arena, paths.items[i], .unified = true }) ||
            counts_a_kill(&(struct cgroup){ &arena, paths.items[i], .unified = false }))
            return true;
    return false;
}

/* A process leaves its cgroup a moment after its end is announced, and v1 has no event for that. */
static int
remove_one(const char *path, struct error *error)
{
    int64_t deadline = clock_steady_ms() + REMOVE_TIMEOUT_MS;

    while (rmdir(path) < 0 && errno != ENOENT) {
        if (errno != EBUSY || clock_steady_ms() > deadline)
            return error_errno(error, "cannot remove the cgroup %s", path);
        (void)poll(NULL, 0, 1);
    }
    return 0;
}

int
cgroup_remove(int folder, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings paths = { 0 };

    if (read_list(folder, &arena, &paths, error) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++)
        if (remove_one(paths.items[i], error) < 0)
            return -1;

    if (unlinkat(folder, LOCAL_CGROUPS, 0) < 0 && errno != ENOENT)
        return error_errno(error, "cannot remove the list of the sandbox's cgroups");
    return 0;
}
