/* Turns OpenShell's gateway.toml, of version 1 or 2, into the gateway's own file. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct imported {
    const char *yaml; /* which gateway_config_load accepts */

    /* Lines such as "FILE:LINE: KEY: REASON". They hold the file's text, so escape them. */
    struct strings left_out;
    struct strings remarks; /* on what was carried over and does not mean quite the same */
};

/*
 * Fails if the text is not TOML, is not that file, or has half of a pair of settings. `file` is the
 * name for messages. Relative paths are taken from `folder`, which is absolute.
 */
int import_config(struct imported *, struct arena *, const char *file, const void *text,
                  size_t size, const char *folder, struct error *);
