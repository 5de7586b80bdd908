#include "drivers/vm/trial.h"

#include "base/file.h"
#include "base/log.h"
#include "drivers/local/folder.h"
#include "drivers/vm/layout.h"
#include "drivers/vm/machine.h"
#include "drivers/vm/needs.h"

#define TRIAL_FOLDER "trial"

/* A KVM that takes longer is no quicker than emulation. */
#define TRIAL_TIMEOUT_MS 8000

static int
try_kvm(void *context, struct error *error)
{
    const struct machine_plan plan = { .uses_kvm = true };
    struct vm *vm = context;
    struct driver_job *job = &vm->trial.job;
    struct error ignored;

    if (access(VM_KVM_DEVICE, R_OK | W_OK) < 0)
        return error_errno(error, "cannot open " VM_KVM_DEVICE);

    cleanup_fd int folder = folder_make(vm->folder, TRIAL_FOLDER, error);
    if (folder < 0 || machine_kill(folder, error) < 0)
        return -1;

    int result = machine_start(vm, &job->arena, &plan, folder, error);
    if (result == 0)
        result = machine_greet(folder, job, TRIAL_TIMEOUT_MS, error);
    arena_free(&job->arena);

    if (machine_kill(folder, &ignored) == 0)
        (void)file_remove_tree(vm->folder, TRIAL_FOLDER, &ignored);
    return result < 0 ? error_wrap(error, "a trial of KVM failed") : 0;
}

int
trial_verdict(struct vm *vm, struct error *error)
{
    return needs_check(vm, error) < 0 ? -1 : accelerator_choose(&vm->trial.accelerator, error);
}

static void *
run_early(void *vm)
{
    struct error error;

    if (trial_verdict(vm, &error) < 0 && error.code != ERROR_CANCELLED)
        log_warn("%s", error.message);
    return NULL;
}

void
trial_open(struct vm *vm)
{
    vm->trial.accelerator = (struct accelerator){
        .wanted = vm->driver.settings->vm->accelerator,
        .try_kvm = try_kvm,
        .context = vm,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    vm->trial.has_thread = pthread_create(&vm->trial.thread, NULL, run_early, vm) == 0;
}

void
trial_close(struct vm *vm)
{
    vm->trial.job.cancelled = true;
    if (vm->trial.has_thread)
        pthread_join(vm->trial.thread, NULL);
}
