#include "drivers/local/launcher/root.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "drivers/local/launcher/host_folders.h"
#include "drivers/local/launcher/mounts.h"
#include "drivers/local/launcher/namespaces.h"
#include "drivers/local/launcher/overlay.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"

/* Any folder outside the system folders would do to build the root on. Every host has this one. */
#define SCAFFOLD "/etc"

static int
open_folder(const char *path)
{
    return must(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), "open %s", path);
}

static void
mount_own_folder(int files, const char *name, mode_t mode)
{
    if (mkdirat(files, name, mode) < 0 && errno != EEXIST)
        must(-1, "make the sandbox's /%s", name);
    mounts_bind(files, name, name, 0, MOUNTS_WRITABLE);
}

static void
mount_devices(const char *shared_memory)
{
    static const char *const devices[] = { LOCAL_DEVICES };
    cleanup_free char *shm = xasprintf("mode=1777,size=%s", shared_memory);

    /* Read-only guards the host's nodes themselves; what is behind them can still be written. */
    for (size_t i = 0; i < COUNT(devices); i++)
        mounts_bind(AT_FDCWD, devices[i], devices[i] + 1, 0, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);

    must(mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
               "ptmxmode=0666,mode=0620,max=256"),
         "mount /dev/pts");
    must(mount("shm", "dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, shm), "mount /dev/shm");
}

/* The kernel allows this only while the host's /proc is in the namespace, and wholly visible. */
void
root_mount_proc(const char *path)
{
    if (mount("proc", path, "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        die("cannot mount /proc (%s), as happens when parts of the gateway's own are covered: in a "
            "container pass `--security-opt systempaths=unconfined`, and in a systemd unit turn "
            "ProtectKernelTunables and its like off",
            strerror(errno));
}

/* Without an image /var/tmp is a link to /tmp, and no link is followed to a destination. */
static void
skip_own_link(const struct mount_list *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        if (path_is_within(mounts->items[i].destination, "/var/tmp"))
            mounts->items[i].destination += strlen("/var");

        for (size_t j = 0; j < i; j++) {
            if (path_overlaps(mounts->items[i].destination, mounts->items[j].destination))
                die("two shared folders overlap at %s, since /var/tmp is /tmp here",
                    mounts->items[i].destination);
        }
    }
}

/* The root that sandboxes have in common is read-only, and only these can take new folders. */
static bool
needs_own_root(const struct mount_list *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const char *destination = mounts->items[i].destination;

        if (!path_is_within(destination, "/sandbox") && !path_is_within(destination, "/tmp"))
            return true;
    }
    return false;
}

static void
build_on_host(const struct root_plan *plan, int shared, int files)
{
    cleanup_fd int root = mounts_copy(shared, ".", 0, MOUNTS_READ_ONLY);

    host_folders_hide(&plan->hidden, shared);
    namespaces_become_user();

    skip_own_link(&plan->folders.list);
    if (needs_own_root(&plan->folders.list))
        shared_folders_widen(&plan->folders, shared, SCAFFOLD);
    else
        mounts_attach(root, AT_FDCWD, SCAFFOLD);
    must(chdir(SCAFFOLD), "enter the new root");

    host_folders_mount();
    mount_own_folder(files, "sandbox", 0755);
    mount_own_folder(files, "tmp", 01777);
}

static void
build_on_image(const char *path, int shared, int files)
{
    cleanup_fd int image = open_folder(path);
    cleanup_fd int dev = mounts_copy(shared, "dev", 0, MOUNTS_READ_ONLY);

    namespaces_become_user();
    overlay_mount(image, files, SCAFFOLD);
    must(chdir(SCAFFOLD), "enter the new root");
    mounts_attach(dev, AT_FDCWD, "dev");

    /* Beside the overlay, files are quicker and fsync works. */
    if (!overlay_image_fills(image, "sandbox"))
        mount_own_folder(files, "sandbox", 0755);
    if (!overlay_image_fills(image, "tmp"))
        mount_own_folder(files, "tmp", 01777);
}

void
root_enter(const struct root_plan *plan)
{
    cleanup_fd int files = open_folder(LOCAL_FILES);
    cleanup_fd int shared = open_folder(LOCAL_UP LOCAL_HOST_ROOT);

    if (plan->image != NULL)
        build_on_image(plan->image, shared, files);
    else
        build_on_host(plan, shared, files);

    shared_folders_attach(&plan->folders);
    mount_devices(plan->shared_memory);
    root_mount_proc("proc");

    /* This stacks the old root on the new one, from where it can be taken off. */
    must(syscall(SYS_pivot_root, ".", "."), "change to the new root");
    must(umount2(".", MNT_DETACH), "let go of the host's root");
    must(chdir("/"), "enter the new root");
}
