/*
 * Fills a pipe with pages that are lent to it, where write(2) would have the kernel allocate,
 * clear, charge and free one for every 4 KiB.
 *
 * The pages are reused, so this is only for a reader that copies them out, and does not splice them
 * on. They never hold anything but this pipe's bytes, so one that keeps them learns nothing.
 */
#pragma once

#include "base/buffer.h"

/* For a pipe that holds at most `pipe_size` bytes. NULL if there is no room. */
struct lender *lender_new(size_t pipe_size);

/* As write(2) to a non-blocking pipe. After a short write, the next begins with what was left. */
ssize_t lender_write(struct lender *, int fd, struct slice bytes);

/* What is in the pipe stays readable. Takes NULL. */
void lender_free(struct lender *);
