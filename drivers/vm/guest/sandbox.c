#include "drivers/vm/guest/sandbox.h"

#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/socket.h"
#include "base/text.h"
#include "drivers/launch.h"
#include "drivers/local/cgroup.h"
#include "drivers/local/fate.h"
#include "drivers/local/layout.h"
#include "drivers/vm/layout.h"

#define IMAGE "/image"

static const char *const folders[] = {
    "/etc", IMAGE, SANDBOX_DISK, LOCAL_HOST_ROOT "/dev/pts", LOCAL_HOST_ROOT "/dev/shm",
};

static int folder = -1;

/* The launcher takes a sandbox's /dev from LOCAL_HOST_ROOT. */
static int
make_folders(struct arena *arena, struct error *error)
{
    static const char *const devices[] = { LOCAL_DEVICES };
    static const struct local_link links[] = { LOCAL_DEVICE_LINKS };

    for (size_t i = 0; i < COUNT(folders); i++)
        if (file_make_folders(AT_FDCWD, folders[i], 0755, error) < 0)
            return -1;

    for (size_t i = 0; i < COUNT(devices); i++)
        if (mknod(arena_printf(arena, LOCAL_HOST_ROOT "%s", devices[i]), S_IFREG | 0644, 0) < 0)
            return error_errno(error, "cannot make %s", devices[i]);

    for (size_t i = 0; i < COUNT(links); i++)
        if (symlink(links[i].target, arena_printf(arena, LOCAL_HOST_ROOT "/%s", links[i].path)) < 0)
            return error_errno(error, "cannot make /%s", links[i].path);

    folder = open(SANDBOX_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? error_errno(error, "cannot open " SANDBOX_FOLDER) : 0;
}

static int
mount_disks(struct arena *arena, struct error *error)
{
    const char *read_only = file_read_text(AT_FDCWD, "/sys/block/vda/ro", KIB, arena, error);

    if (read_only == NULL)
        return error_wrap(error, "the kernel finds no virtio disk");

    /* Their order is the firmware's choice. */
    const char *image = text_equal(read_only, "1\n") ? "/dev/vda" : "/dev/vdb";
    const char *own = text_equal(read_only, "1\n") ? "/dev/vdb" : "/dev/vda";

    if (mount(image, IMAGE, "ext4", MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) < 0)
        return error_errno(error, "cannot mount the image");

    /* The options keep the host's file sparse, and spare a start the reading of every bitmap. */
    if (mount(own, SANDBOX_DISK, "ext4", MS_NOSUID | MS_NODEV,
              "discard,noinit_itable,no_prefetch_block_bitmaps") < 0)
        return error_errno(error, "cannot mount the sandbox's disk");
    return 0;
}

int
sandbox_start(const struct driver_sandbox *sandbox, struct arena *arena, struct error *error)
{
    const struct hierarchies hierarchies = {
        .items = { { .folder = "/sys/fs/cgroup",
                     .controllers = CONTROLLER_CPU | CONTROLLER_MEMORY | CONTROLLER_PIDS,
                     .unified = true } },
        .count = 1,
    };
    struct strings command = { 0 };

    strings_add(&command, arena, "/" GUEST_LAUNCHER);
    strings_add(&command, arena, "--supervisor=/" GUEST_SUPERVISOR);
    strings_add(&command, arena, "--image=" IMAGE);
    strings_add(&command, arena,
                arena_printf(arena, "--shared-memory=%" PRIu64, sandbox->memory_bytes / 2));

    if (make_folders(arena, error) < 0 || mount_disks(arena, error) < 0 ||
        cgroup_make(&hierarchies, sandbox, folder, arena, &command, error) < 0)
        return -1;
    return launch(&command, folder, error);
}

int
sandbox_connect(UNUSED void *unused, struct error *error)
{
    return socket_connect(folder, LOCAL_LINK, error);
}

int
sandbox_check(struct arena *arena, struct error *error)
{
    cleanup_fd int pidfd = -1;
    int state = process_find(folder, &pidfd, error);

    if (state < 0)
        return -1;
    return state == PROCESS_RUNNING ? 0 : fate_explain(folder, state, arena, error);
}
