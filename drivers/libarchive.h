/* What we use of libarchive. None may be called until libarchive_load has succeeded. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/library.h"

#define LIBARCHIVE_FUNCTIONS(X)            \
    X(archive_, entry_filetype)            \
    X(archive_, entry_hardlink)            \
    X(archive_, entry_mtime)               \
    X(archive_, entry_pathname)            \
    X(archive_, entry_perm)                \
    X(archive_, entry_size)                \
    X(archive_, entry_symlink)             \
    X(archive_, error_string)              \
    X(archive_, read_data_block)           \
    X(archive_, read_free)                 \
    X(archive_, read_new)                  \
    X(archive_, read_next_header)          \
    X(archive_, read_open)                 \
    X(archive_, read_open_fd)              \
    X(archive_, read_open_memory)          \
    X(archive_, read_support_filter_bzip2) \
    X(archive_, read_support_filter_gzip)  \
    X(archive_, read_support_filter_xz)    \
    X(archive_, read_support_filter_zstd)  \
    X(archive_, read_support_format_empty) \
    X(archive_, read_support_format_raw)   \
    X(archive_, read_support_format_tar)

extern struct libarchive {
    LIBARCHIVE_FUNCTIONS(LIBRARY_POINTER)
} libarchive;

int libarchive_load(struct error *);
