/* What is left to QEMU, should a guest ever take it over. */
#pragma once

#include <sys/types.h>

#include "drivers/vm/keeper/qemu.h"

/*
 * Confines this process and the QEMU that it becomes, or dies. Root becomes the given user. It can
 * then read QEMU's own files and use its descriptors, but write no file, open no socket, and
 * neither start nor touch another process.
 */
void jail_enter(const struct qemu_plan *, uid_t, gid_t, struct arena *);
