/* The file system behind a disk limit. */
#pragma once

/*
 * Mounts LOCAL_DISK over LOCAL_FILES in the working folder, or dies. It takes root, and does this
 * in a new mount namespace, so the mount and its loop device go when the sandbox's processes do.
 */
void loop_mount_disk(void);

/* If the disk is mounted anywhere, brings its file up to date, so that a copy of it is whole. */
void loop_settle_disk(void);
