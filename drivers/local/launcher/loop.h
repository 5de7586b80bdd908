/* The file system behind a disk limit. */
#pragma once

/*
 * Mounts LOCAL_DISK over LOCAL_FILES in the working folder, or dies. It takes root, and does this
 * in a new mount namespace, so the mount and its loop device go when the sandbox's processes do.
 */
void loop_mount_disk(void);
