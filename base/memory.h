/*
 * Allocation that cannot fail: a process that runs out of memory says so and ends.
 *
 * Sizes that a peer chooses are bounded before they get here, and all state survives the death of
 * any one process, so ending is safe and spares every caller a path that would never be exercised.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/macros.h"

#define ALLOCATES __attribute__((malloc, returns_nonnull, warn_unused_result))

void *xmalloc(size_t size) ALLOCATES;
void *xcalloc(size_t count, size_t size) ALLOCATES;
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) ALLOCATES;
char *xstrndup(const char *text, size_t length) ALLOCATES;
char *xasprintf(const char *format, ...) ALLOCATES PRINTF(1, 2);
char *xvasprintf(const char *format, va_list arguments) ALLOCATES PRINTF(1, 0);

/* For an allocation that a library made. */
void *must_allocate(void *allocation) __attribute__((returns_nonnull));
