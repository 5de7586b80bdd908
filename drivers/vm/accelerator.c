#include "drivers/vm/accelerator.h"

#include "base/log.h"

static void
decide(struct accelerator *accelerator)
{
    struct error *refusal = &accelerator->refusal;

    if (accelerator->wanted == VM_EMULATION) {
        error_set(refusal, ERROR_FAILED_PRECONDITION, "--vm-accelerator says so");
    } else if (accelerator->try_kvm(accelerator->context, refusal) == 0) {
        accelerator->chosen = VM_KVM;
        return;
    }

    if (refusal->code == ERROR_CANCELLED)
        return;

    refusal->code = ERROR_FAILED_PRECONDITION;
    if (accelerator->wanted == VM_KVM) {
        error_wrap(refusal, "--vm-accelerator is kvm, which does not work here");
        return;
    }

    accelerator->chosen = VM_EMULATION;
    error_wrap(refusal, "guests are emulated, which is slow and isolates them less");
    log_warn("driver vm: %s", refusal->message);
}

int
accelerator_choose(struct accelerator *accelerator, struct error *error)
{
    pthread_mutex_lock(&accelerator->mutex);
    if (accelerator->chosen == VM_AUTO)
        decide(accelerator);

    enum vm_accelerator chosen = accelerator->chosen;
    *error = accelerator->refusal;
    pthread_mutex_unlock(&accelerator->mutex);
    return chosen == VM_AUTO ? -1 : (int)chosen;
}
