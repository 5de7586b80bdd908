/*
 * Whole files and folders. These block, so an event loop calls them through a worker.
 * A relative path is taken from `directory`, which may be AT_FDCWD.
 */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* Appends the file to `contents`. One that is longer than `cap` bytes is an error. */
int file_read(int directory, const char *path, size_t cap, struct buffer *contents, struct error *);

/* The same, as text in an arena. */
char *file_read_text(int directory, const char *path, size_t cap, struct arena *, struct error *);

/* Replaces the file atomically and durably: after a power cut it is the old or the new one. */
int file_replace(const char *path, const void *data, size_t size, mode_t, struct error *);

/* Writes text to a file that exists, as the settings in /proc and /sys are written. */
int file_set(int directory, const char *path, const char *text, struct error *);

/* Writes everything to a blocking descriptor, or returns -1 with errno. */
int file_write_all(int fd, const void *data, size_t size);

/* Opens a folder with O_PATH, or returns -1 with errno: ELOOP if any step of the path is a link. */
int file_open_real_folder(const char *path);

/* Like `mkdir -p`. Every folder that it makes gets the mode. */
int file_make_folders(int directory, const char *path, mode_t, struct error *);

/* Appends the names in a folder, without "." and "..", in no order. */
int file_list(int directory, const char *path, struct arena *, struct strings *names,
              struct error *);

/*
 * Like `rm -rf`, for a tree that a stranger made: it follows no link, goes to any depth with a few
 * descriptors, and opens up folders that deny their owner. A missing path is no error.
 */
int file_remove_tree(int directory, const char *path, struct error *);

/* The path of the program `name` in the running program's own folder. */
char *file_beside_program(struct arena *, const char *name, struct error *);
