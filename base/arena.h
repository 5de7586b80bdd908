/*
 * A pool of allocations that are freed together: one for each request, file or job.
 *
 * A zeroed arena is empty and ready. Its memory is zeroed and aligned for any type, and like
 * base/memory.h it cannot fail. An arena belongs to one thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"
#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    size_t size; /* bytes handed out so far, for callers that keep a budget */
    bool secret; /* set it to have the memory wiped before it is freed */
};

#define cleanup_arena CLEANUP(arena_free)
#define arena_new(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

void *arena_alloc(struct arena *, size_t count, size_t size) ALLOCATES;
char *arena_strdup(struct arena *, const char *text) ALLOCATES;
char *arena_printf(struct arena *, const char *format, ...) ALLOCATES PRINTF(2, 3);

/* The one allocation that may not be zeroed, for large data that is about to be written. */
void *arena_reserve(struct arena *, size_t size) ALLOCATES;

/* Copies `size` bytes and adds a NUL. */
void *arena_copy(struct arena *, const void *data, size_t size) ALLOCATES;

/* Frees everything and leaves the arena empty. */
void arena_free(struct arena *);

/* A growing list of strings in an arena. Once it has an item, items[count] is NULL. */
struct strings {
    const char **items;
    size_t count;
    size_t capacity;
};

/* Keeps the pointer; it does not copy the text. */
void strings_add(struct strings *, struct arena *, const char *text);
