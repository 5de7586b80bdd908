/*
 * The forwards that are running for this user: a file for each, which its process keeps locked.
 * The kernel names the holder of a lock, so a file that was left behind never passes for a process.
 */
#pragma once

#include "cli/forward/forward.h"

struct forward_record {
    struct forward_record *next;
    const char *path;
    pid_t pid;

    const char *gateway;
    const char *workspace;
    const char *sandbox;
    const char *address;
    int port;
    int target_port;
};

/* Lasts as long as this process. */
int record_add(struct context *, const struct forward *, struct error *);

/* In the context's arena, by port. Removes what dead processes have left. */
int record_list(struct context *, struct forward_record **first, struct error *);

/* Ends the process, and returns once its port is free. */
int record_stop(const struct forward_record *, struct error *);
