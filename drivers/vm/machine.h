/* One QEMU, known by its folder, which the caller has locked. */
#pragma once

#include "drivers/vm/state.h"

/* What a sandbox gets unless it asks for a limit. */
#define MACHINE_DEFAULT_MEMORY (2048 * MIB)
#define MACHINE_DEFAULT_DISK (16384 * MIB)

struct machine_plan {
    bool uses_kvm;

    /* Both are NULL for a machine that only shows that it can boot. */
    const struct driver_sandbox *sandbox;
    const char *packed_image;
};

/* Refuses limits that no machine here can have. */
int machine_admit(const struct driver_sandbox *, struct error *);

/* Returns as soon as QEMU runs. None may be running in the folder. */
int machine_start(const struct vm *, struct arena *, const struct machine_plan *, int folder,
                  struct error *);

/* Waits until it has booted. FAILED_PRECONDITION means that it does not run, and says why. */
int machine_greet(int folder, struct driver_job *, int timeout_ms, struct error *);

/* Has the guest write its disk out and turn itself off, and kills one that does not. */
int machine_stop(int folder, const struct driver_job *, struct error *);

/* Returns when QEMU and its keeper are gone. One that does not run is no error. */
int machine_kill(int folder, struct error *);
