/*
 * A sandbox's recent log lines and events, in memory. Entries are numbered from 0, and the oldest
 * give way when either limit is reached. A zeroed journal is empty and ready.
 */
#pragma once

#include "base/arena.h"
#include "proto/messages.h"

#define JOURNAL_MAX_ENTRIES 4096
#define JOURNAL_MAX_BYTES MIB

struct journal {
    uint64_t first; /* the oldest entry that is still here */
    uint64_t next;  /* the number that the next will get */

    struct journal_entry **ring;
    size_t capacity;
    size_t bytes;
};

/* Copies the entry, which holds a log line or an event. */
void journal_add(struct journal *, const SandboxStreamEvent *);

/* `number` is from `first` to below `next`. NULL if the entry is not fit for the wire. */
SandboxStreamEvent *journal_get(const struct journal *, uint64_t number, struct arena *);

void journal_free(struct journal *);
