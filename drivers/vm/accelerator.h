/*
 * Chooses between KVM and emulation. A /dev/kvm that opens may still run no guest, as happens
 * inside some virtual machines, so the choice rests on booting one. It is made once.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"
#include "config/vm.h"

struct accelerator {
    enum vm_accelerator wanted;

    /* Boots a guest with KVM. CANCELLED is no verdict. Only one call runs at a time. */
    int (*try_kvm)(void *context, struct error *);
    void *context;

    pthread_mutex_t mutex;
    enum vm_accelerator chosen; /* VM_AUTO until then */
    struct error refusal;       /* why KVM is not used */
};

/*
 * From any thread. Returns VM_KVM, or VM_EMULATION with the warning in `error`, or -1 if only KVM
 * is wanted and it does not work. The next call then tries again.
 */
int accelerator_choose(struct accelerator *, struct error *);
