/* The guest's first file system, made anew for each boot so that no two share a seed. */
#pragma once

#include "base/arena.h"

/* Returns a file in memory with nacre-guest, what it runs, and the kernel's modules; or dies. */
int initrd_make(const char *kernel_folder, struct arena *);
