#include "drivers/vm/machine.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/log.h"
#include "drivers/launch.h"
#include "drivers/local/cgroup.h"
#include "drivers/local/fate.h"
#include "drivers/local/process.h"
#include "drivers/vm/console.h"
#include "drivers/vm/control.h"
#include "drivers/vm/needs.h"

#define STOP_TIMEOUT_MS 60000
#define MAX_PROCESSORS 64
#define DEFAULT_PROCESSORS 2

/* For the guest's kernel and init, beside a sixteenth of the limit for its tables of pages. */
#define SYSTEM_MEMORY (160 * MIB)

static uint64_t
memory_limit(const struct driver_sandbox *sandbox)
{
    return sandbox->memory_bytes > 0 ? sandbox->memory_bytes : MACHINE_DEFAULT_MEMORY;
}

/* A second emulated processor slows a boot more than it speeds most work. */
static uint64_t
processors(const struct machine_plan *plan)
{
    uint64_t wanted = (plan->sandbox->cpu_millicores + 999) / 1000;

    if (wanted == 0)
        wanted = plan->uses_kvm ? DEFAULT_PROCESSORS : 1;
    return MIN(wanted, MIN((uint64_t)get_nprocs(), MAX_PROCESSORS));
}

int
machine_admit(const struct driver_sandbox *sandbox, struct error *error)
{
    const struct hierarchies of_guest = {
        .items = { { .controllers = CONTROLLER_CPU | CONTROLLER_MEMORY } },
        .count = 1,
    };
    struct sysinfo host;

    if (sysinfo(&host) == 0 && sandbox->memory_bytes / host.mem_unit > host.totalram)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "a machine cannot have %" PRIu64 "Mi of memory: the host has %" PRIu64
                         "Mi",
                         sandbox->memory_bytes / MIB, host.totalram * host.mem_unit / MIB);
    return cgroup_admit(&of_guest, sandbox, error);
}

static void
add_number(struct strings *command, struct arena *arena, const char *flag, uint64_t number)
{
    strings_add(command, arena, arena_printf(arena, "--%s=%" PRIu64, flag, number));
}

/* What follows `--` on the kernel's command line goes to nacre-guest. */
static void
add_sandbox(struct strings *command, struct arena *arena, const struct machine_plan *plan)
{
    const struct driver_sandbox *sandbox = plan->sandbox;
    uint64_t memory = memory_limit(sandbox);

    add_number(command, arena, "processors", processors(plan));
    add_number(command, arena, "memory", (memory + memory / 16 + SYSTEM_MEMORY) / MIB);
    strings_add(command, arena, arena_printf(arena, "--image=%s", plan->packed_image));
    strings_add(command, arena,
                arena_printf(arena,
                             "--arguments=-- --memory=%" PRIu64 " --millicores=%" PRIu64
                             " --processes=%" PRIu32,
                             memory, sandbox->cpu_millicores, sandbox->max_processes));
}

int
machine_start(const struct vm *vm, struct arena *arena, const struct machine_plan *plan, int folder,
              struct error *error)
{
    const char *qemu = needs_find_qemu(vm, arena, error);
    struct strings command = { 0 };

    if (qemu == NULL)
        return -1;

    strings_add(&command, arena, vm->keeper);
    strings_add(&command, arena, arena_printf(arena, "--qemu=%s", qemu));
    strings_add(&command, arena, arena_printf(arena, "--kernel=%s", vm->kernel));
    add_number(&command, arena, "uid", vm->uid);
    add_number(&command, arena, "gid", vm->gid);
    if (plan->uses_kvm)
        strings_add(&command, arena, "--kvm");

    if (plan->sandbox == NULL) {
        add_number(&command, arena, "processors", 1);
        add_number(&command, arena, "memory", SYSTEM_MEMORY / MIB);
        strings_add(&command, arena, "--arguments=--");
        return launch(&command, folder, error);
    }

    /* The limits are the guest's to enforce: these cgroups only part QEMU from the gateway. */
    const struct driver_sandbox unlimited = { .id = plan->sandbox->id };
    add_sandbox(&command, arena, plan);
    if (cgroup_make(&vm->hierarchies, &unlimited, folder, arena, &command, error) < 0)
        return -1;
    return launch(&command, folder, error);
}

/* QEMU must have ended. Its keeper then has one more line to write. */
static void
await_keeper(int folder)
{
    cleanup_fd int console = openat(folder, VM_CONSOLE, O_RDONLY | O_CLOEXEC);

    if (console >= 0)
        (void)TEMP_FAILURE_RETRY(flock(console, LOCK_SH));
}

static int
explain_end(int folder, struct arena *arena, struct error *error)
{
    cleanup_buffer struct buffer console = { 0 };

    await_keeper(folder);
    if (file_read(folder, VM_CONSOLE, 2 * VM_MAX_CONSOLE, &console, error) < 0)
        return error_set(error, ERROR_FAILED_PRECONDITION, "the machine ended, and left no log");

    for (size_t i = 0; i < console.size; i++)
        if (console.data[i] == '\0')
            console.data[i] = ' ';
    return error_set(error, ERROR_FAILED_PRECONDITION, "%s",
                     console_cause(arena, buffer_text(&console)));
}

int
machine_greet(int folder, struct driver_job *job, int timeout_ms, struct error *error)
{
    cleanup_fd int pidfd = -1;
    int state = process_find(folder, &pidfd, error);

    if (state < 0)
        return -1;
    if (state == PROCESS_ENDED)
        return explain_end(folder, &job->arena, error);
    if (state != PROCESS_RUNNING)
        return fate_explain(folder, state, &job->arena, error);

    if (control_call(folder, job, CONTROL_GREET, timeout_ms, error) == 0)
        return 0;
    if (error->code != ERROR_ABORTED)
        return -1;

    /* QEMU closes its sockets a moment before it ends. */
    if (!process_has_ended(pidfd, STOP_TIMEOUT_MS))
        return error_set(error, ERROR_DEADLINE_EXCEEDED, "QEMU has hung up, but does not end");
    return explain_end(folder, &job->arena, error);
}

int
machine_kill(int folder, struct error *error)
{
    if (process_end(folder, error) < 0)
        return -1;

    await_keeper(folder);
    return cgroup_remove(folder, error);
}

int
machine_stop(int folder, const struct driver_job *job, struct error *error)
{
    int result = control_call(folder, job, CONTROL_STOP, STOP_TIMEOUT_MS, error);

    if (result < 0 && error->code == ERROR_CANCELLED)
        return -1;
    if (result < 0 && error->code != ERROR_ABORTED)
        log_warn("killing a machine, which may lose its last writes: %s", error->message);
    return machine_kill(folder, error);
}
