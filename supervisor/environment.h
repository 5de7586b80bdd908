/* Environments, as lists of NAME=VALUE. Pure. Results point into their inputs and the arena. */
#pragma once

#include "base/arena.h"

/* The last value of that name, or NULL. */
const char *environment_get(const struct strings *, const char *name);

void environment_add(struct strings *, struct arena *, const char *name, const char *value);

/* Each name once, where it first came, with its last value. What has no name or no = is dropped. */
struct strings environment_merge(struct arena *, const struct strings *base,
                                 const char *const *over, size_t n_over);

/*
 * Debian's /etc/profile sets PATH afresh, which would lose an image's virtualenv or toolchain. This
 * keeps the image's PATH whole, with what the login adds in front of it or behind as it was there.
 */
const char *environment_join_paths(struct arena *, const char *image, const char *login);
