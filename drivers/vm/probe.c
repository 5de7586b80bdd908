#include "drivers/vm/probe.h"

#include "drivers/vm/needs.h"

#define KVM_REMEDY \
    "turn virtualization on for this host, and put the gateway's user in the group of /dev/kvm"

static struct driver_check
check_need(const struct vm *vm, const struct need *need, struct arena *arena)
{
    struct error error;
    const char *found = need->find(vm, arena, &error);

    if (found != NULL)
        return (struct driver_check){ need->subject, CHECK_PASSED, .detail = found };
    return (struct driver_check){ need->subject, CHECK_FAILED, arena_strdup(arena, error.message),
                                  need->remedy };
}

static struct driver_check
check_kvm(struct vm *vm, struct arena *arena)
{
    struct error error;
    int chosen = trial_verdict(vm, &error);
    bool is_wanted = vm->driver.settings->vm->accelerator != VM_EMULATION;

    if (chosen == VM_KVM)
        return (struct driver_check){ "KVM", CHECK_PASSED, .detail = "a guest has booted" };
    return (struct driver_check){ "KVM", chosen < 0 ? CHECK_FAILED : CHECK_WARNING,
                                  arena_strdup(arena, error.message),
                                  is_wanted ? KVM_REMEDY : NULL };
}

void
vm_probe(struct driver *driver, struct driver_job *job, struct driver_capabilities *found)
{
    struct vm *vm = vm_of(driver);
    struct error ignored;

    *found = (struct driver_capabilities){
        .version = NACRE_VERSION,
        .cpu_limit = true,
        .memory_limit = true,
        .disk_limit = true,
    };
    for (const struct need *need = needs; need->subject != NULL; need++)
        found->checks[found->n_checks++] = check_need(vm, need, &job->arena);
    if (needs_check(vm, &ignored) == 0)
        found->checks[found->n_checks++] = check_kvm(vm, &job->arena);
}
