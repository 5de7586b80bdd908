/*
 * Like `cp -a`, for files that a stranger made. No link is followed and nothing special is opened.
 * A copy takes no more room than its original: holes stay holes, and hard links stay shared.
 *
 * Owners, modes, times, access lists and the attributes named user.* are kept, and so are FIFOs,
 * sockets and an overlay's whiteouts. Devices and other attributes are left out.
 *
 * These block, and cannot be interrupted: run them in a process of their own, with no more rights
 * than the files need. What a failure has written stays for the caller to remove.
 */
#pragma once

#include "base/error.h"

#define COPY_MAX_DEPTH 400 /* of folders. Each takes two descriptors */

/* Copies `name` from one folder to another, which must not have it. */
int copy_entry(int from, int to, const char *name, struct error *);

/* Copies what is in a folder, and its own mode and times, to an empty one. Both are open to read.
 */
int copy_folder(int from, int to, struct error *);
