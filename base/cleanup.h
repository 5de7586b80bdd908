/*
 * Locals that clean themselves up. A function that succeeds hands one over with a take:
 *
 *     cleanup_fd int fd = open(...);
 *     if (fd < 0 || prepare(fd, error) < 0)
 *         return -1;
 *     return take_fd(&fd);
 */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define cleanup_fd CLEANUP(close_fd)
#define cleanup_free CLEANUP(free_pointer)

#define take_pointer(pointer)                      \
    __extension__({                                \
        __typeof__(*(pointer)) taken = *(pointer); \
        *(pointer) = NULL;                         \
        taken;                                     \
    })

static inline int
take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* Closes *fd unless it is negative, leaves -1 there, and keeps errno. */
static inline void
close_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

static inline void
free_pointer(void *pointer)
{
    free(*(void **)pointer);
}
