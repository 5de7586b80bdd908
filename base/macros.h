/* The few macros that every file uses. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX */
#include <sys/queue.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF(string, first) __attribute__((format(printf, string, first)))
#define UNUSED __attribute__((unused))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* The body may remove the element that it is visiting, but no other. */
#define TAILQ_FOREACH_SAFE(element, head, field, next)                                         \
    for ((element) = TAILQ_FIRST(head); (element) && ((next) = TAILQ_NEXT(element, field), 1); \
         (element) = (next))
