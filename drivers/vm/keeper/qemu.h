/* QEMU's command line. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* QEMU is given descriptors, since it may open nothing in the state folder. */
struct qemu_plan {
    const char *program;
    bool uses_kvm;
    const char *processors;
    const char *memory_mib;
    const char *arguments; /* the end of the kernel's command line */

    int kernel;
    int initrd;
    int link; /* these two listen */
    int control;
    int image; /* these two are -1 in a machine with no sandbox */
    int disk;
};

/* The guest's console is the command's stdout. */
struct strings qemu_command(const struct qemu_plan *, struct arena *);
