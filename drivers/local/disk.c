#include "drivers/local/disk.h"

#include <fcntl.h>
#include <inttypes.h>

#include "drivers/launch.h"
#include "drivers/local/layout.h"

#define DRAFT LOCAL_DISK ".draft"
#define REFUSAL "a disk limit cannot be enforced, because "

int
disk_check_size(uint64_t size, struct error *error)
{
    if (size < DISK_MIN_SIZE)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "a disk limit of %" PRIu64 " bytes is too small: the least is %zuMi", size,
                         DISK_MIN_SIZE / MIB);
    return 0;
}

int
disk_admit(uint64_t size, struct error *error)
{
    if (disk_check_size(size, error) < 0)
        return -1;
    if (geteuid() != 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         REFUSAL "only root may mount a file system for it: run the gateway as "
                                 "root, or leave the limit out");
    if (access(LAUNCH_MKFS, X_OK) < 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         REFUSAL LAUNCH_MKFS " is missing: install e2fsprogs");

    cleanup_fd int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    if (control < 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         REFUSAL "/dev/loop-control cannot be opened: run `modprobe loop`");
    return 0;
}

static int
format(int file, uid_t uid, gid_t gid, struct error *error)
{
    cleanup_free char *extended =
        xasprintf("root_owner=%u:%u,lazy_itable_init,lazy_journal_init,nodiscard", uid, gid);
    const char *items[] = {
        LAUNCH_MKFS, "-q", "-F", "-b4096", "-i8192", "-m0", "-E", extended, "/proc/self/fd/0", NULL,
    };

    return launch(&(struct strings){ .items = items, .count = COUNT(items) - 1 }, file, error);
}

int
disk_make(int folder, uint64_t size, uid_t uid, gid_t gid, struct error *error)
{
    if (faccessat(folder, LOCAL_DISK, F_OK, 0) == 0)
        return 0;

    /* A new file, since the mkfs of a gateway that was killed may still be writing the old one. */
    (void)unlinkat(folder, DRAFT, 0);
    cleanup_fd int file = openat(folder, DRAFT, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, (off_t)size) < 0)
        return error_errno(error, "cannot make a disk of %" PRIu64 " bytes", size);

    if (format(file, uid, gid, error) < 0)
        return error_wrap(error, "cannot format the sandbox's disk");
    if (renameat(folder, DRAFT, folder, LOCAL_DISK) < 0)
        return error_errno(error, "cannot name the sandbox's disk");
    return 0;
}
