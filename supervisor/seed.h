/* A pod's volume is mounted over /sandbox and /tmp, where it hides what the image has there. */
#pragma once

#include "base/error.h"

#define SEED_MARK "seeded"
#define SEED_MAX_DEPTH 256

/*
 * Copies the hidden files up, unless a mark in the folder `volume`, which no command can reach,
 * says that this is done. A copy that was cut short is done over.
 */
int seed_volume(const char *volume, struct error *);

/*
 * Copies the folders, files and links in `from`, with owners, modes and times, over what `to` has.
 * Returns how many. Unlike base/copy.h it merges folders: the runtime may have mounted one of the
 * image's VOLUMEs in `to`, and that cannot be removed first.
 */
ssize_t seed_copy(int from, int to, struct error *);
