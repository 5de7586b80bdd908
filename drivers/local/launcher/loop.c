#include "drivers/local/launcher/loop.h"

#include <fnmatch.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"

#define RELEASE_TIMEOUT_S 20
#define MAX_TRIES 1000
#define DEVICE_PATH_SIZE 32

static void
wake_up(UNUSED int signal)
{
}

/*
 * Mounting the disk twice would wreck it, and the last run's mount may outlive that run a little.
 * A loop device keeps its open file, and so the lock, for as long as it is in use.
 */
static int
open_disk(void)
{
    int disk = must(open(LOCAL_DISK, O_RDWR | O_CLOEXEC), "open the sandbox's disk");

    must(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake_up }, NULL), "set an alarm");
    alarm(RELEASE_TIMEOUT_S);
    if (flock(disk, LOCK_EX) < 0)
        die("the sandbox's disk is still in use from its last run: see `losetup --list`");
    alarm(0);
    return disk;
}

static int
attach(int disk, char path[DEVICE_PATH_SIZE])
{
    struct loop_config config = { .fd = (unsigned)disk, .info.lo_flags = LO_FLAGS_AUTOCLEAR };
    cleanup_fd int control =
        must(open("/dev/loop-control", O_RDWR | O_CLOEXEC), "open /dev/loop-control");

    /* Another process may take the free device first. */
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        int number = must(ioctl(control, LOOP_CTL_GET_FREE), "find a free loop device");

        (void)snprintf(path, DEVICE_PATH_SIZE, "/dev/loop%d", number);
        cleanup_fd int device = must(open(path, O_RDWR | O_CLOEXEC), "open %s", path);
        if (ioctl(device, LOOP_CONFIGURE, &config) == 0)
            return take_fd(&device);
        if (errno != EBUSY)
            must(-1, "attach the sandbox's disk to %s", path);
    }
    die("cannot find a loop device that stays free");
}

static void
mount_privately(const char *path)
{
    must(unshare(CLONE_NEWNS), "make a mount namespace");
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "make mounts private");

    /* The options keep the file sparse. */
    must(mount(path, LOCAL_FILES, "ext4", MS_NOSUID | MS_NODEV, "discard,noinit_itable"),
         "mount the sandbox's disk");
}

void
loop_mount_disk(void)
{
    char path[DEVICE_PATH_SIZE];
    cleanup_fd int disk = open_disk();
    int device = attach(disk, path);

    mount_privately(path);
    close(device);
}

/* Returns the device that the disk is attached to, which stays so while it is open; or -1. */
static int
find_device(char path[DEVICE_PATH_SIZE])
{
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };
    struct stat disk;
    struct error error;

    must(stat(LOCAL_DISK, &disk), "examine the sandbox's disk");
    if (file_list(AT_FDCWD, "/dev", &arena, &names, &error) < 0)
        die("%s", error.message);

    for (size_t i = 0; i < names.count; i++) {
        struct loop_info64 info;

        if (fnmatch("loop[0-9]*", names.items[i], 0) != 0)
            continue;

        (void)snprintf(path, DEVICE_PATH_SIZE, "/dev/%s", names.items[i]);
        cleanup_fd int device = open(path, O_RDONLY | O_CLOEXEC);
        if (device >= 0 && ioctl(device, LOOP_GET_STATUS64, &info) == 0 &&
            info.lo_device == disk.st_dev && info.lo_inode == disk.st_ino)
            return take_fd(&device);
    }
    return -1;
}

/* A second mount of the device is the same file system, and no path inside the sandbox is used. */
void
loop_settle_disk(void)
{
    char path[DEVICE_PATH_SIZE];
    cleanup_fd int device = find_device(path);
    sigset_t all, before;

    if (device < 0)
        return;
    mount_privately(path);
    int files = must(open(LOCAL_FILES, O_RDONLY | O_CLOEXEC), "open the sandbox's disk");

    /* Freezing empties the journal. To end between the two would leave the sandbox stuck. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    must(ioctl(files, FIFREEZE, 0), "flush the sandbox's disk");
    must(ioctl(files, FITHAW, 0), "thaw the sandbox's disk");
    sigprocmask(SIG_SETMASK, &before, NULL);

    close(files);
    must(umount2(LOCAL_FILES, MNT_DETACH), "let go of the sandbox's disk");
}
