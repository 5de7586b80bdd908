/*
 * Brings a tree that running sandboxes share up to date in place. What is right already is not
 * touched, a file or link changes in one step, and everything is readable by all whatever the
 * umask. Nothing is synced: what a power cut spoils, the next pass mends.
 *
 * Paths are taken from the folder `tree`, and their parents must exist. One caller at a time.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

int mirror_folder(int tree, const char *path, struct error *);
int mirror_link(int tree, const char *path, const char *target, struct error *);
int mirror_text(int tree, const char *path, const char *text, struct error *);

/*
 * Makes `path` a copy of the file, link or folder `source`, or removes it if there is none. It
 * leaves out what not everyone may read, what is `excluded`, and files of more than 16 MiB.
 */
int mirror_copy(int tree, const char *path, const char *source, const struct strings *excluded,
                struct error *);
