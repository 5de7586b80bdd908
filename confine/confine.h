/* What is left to one of the gateway's helper programs, should its peer ever take it over. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* A system call that is allowed when the masked argument has the value: with no mask, always. */
struct allowed_call {
    const char *name;
    unsigned argument;
    uint32_t mask;
    uint32_t value;
};

/* What a program needs, beyond memory, time, and the descriptors that it has or is sent. */
struct confinement {
    struct strings readable; /* files and folders; those that are missing are passed over */
    struct strings runnable; /* these two can be read as well */
    struct strings writable;
    const struct allowed_call *calls;
    size_t n_calls;
    bool needs_landlock; /* else a kernel without it gets a warning */
};

/* Before any secret arrives: no core file, no debugger, no privilege, and bounded memory. */
int confine_memory(struct error *);

/*
 * Before any thread starts. Afterwards the process can touch no other process, and it can use
 * files, start programs and open sockets only as listed.
 */
int confine_access(const struct confinement *, struct error *);
