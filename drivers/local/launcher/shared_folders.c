#include "drivers/local/launcher/shared_folders.h"

#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "drivers/local/launcher/mounts.h"
#include "drivers/local/launcher/report.h"

static void
write_map(long pid, const char *name, id_t on_disk, id_t shown)
{
    cleanup_free char *path = xasprintf("/proc/%ld/%s", pid, name);
    cleanup_free char *map = xasprintf("%u %u 1", on_disk, shown);
    struct error error;

    if (file_set(AT_FDCWD, path, map, &error) < 0)
        die("%s", error.message);
}

/* The kernel takes a mount's mapping as a user namespace, which only a process can bring about. */
static int
open_mapping(const struct stat *folder, uid_t uid, gid_t gid)
{
    struct clone_args arguments = { .flags = CLONE_NEWUSER, .exit_signal = SIGCHLD };
    int ends[2];
    char nothing;

    must(pipe2(ends, O_CLOEXEC), "make a pipe");
    long pid = must(syscall(SYS_clone3, &arguments, sizeof(arguments)), "make a user namespace");
    if (pid == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &nothing, 1));
    }

    write_map(pid, "uid_map", folder->st_uid, uid);
    write_map(pid, "gid_map", folder->st_gid, gid);

    cleanup_free char *path = xasprintf("/proc/%ld/ns/user", pid);
    int mapping = must(open(path, O_RDONLY | O_CLOEXEC), "open %s", path);

    close(ends[0]);
    close(ends[1]);
    (void)waitpid((pid_t)pid, NULL, 0);
    return mapping;
}

static void
map_owner(int tree, const struct mount *mount, uid_t uid, gid_t gid)
{
    struct stat folder;

    must(fstat(tree, &folder), "examine %s", mount->host);

    cleanup_fd int mapping = open_mapping(&folder, uid, gid);
    struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)mapping };
    if (mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0 && !mount->read_only)
        die("cannot share %s: its file system cannot show its owner as the sandbox's user (%s); "
            "use one such as ext4, XFS or Btrfs, or run the gateway as the folder's owner",
            mount->host, strerror(errno));
}

/* Without the mounts below it, which nobody has judged. */
static int
take_tree(const struct mount *mount)
{
    cleanup_fd int folder = must(file_open_real_folder(mount->host), "share %s", mount->host);
    int tree = open_tree(folder, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr change = {
        .attr_set = mount->read_only ? MOUNTS_READ_ONLY : MOUNTS_WRITABLE,
        .propagation = MS_PRIVATE,
    };

    if (tree < 0 && errno == EINVAL)
        die("cannot share %s: something else is mounted below it; share the folders one by one",
            mount->host);
    must(tree, "share %s", mount->host);
    must(mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof(change)), "restrict %s",
         mount->host);
    return tree;
}

void
shared_folders_take(struct shared_folders *shared, uid_t uid, gid_t gid)
{
    for (size_t i = 0; i < shared->list.count; i++) {
        shared->trees[i] = take_tree(&shared->list.items[i]);
        if (geteuid() == 0)
            map_owner(shared->trees[i], &shared->list.items[i], uid, gid);
    }
}

/* An image or an earlier command may have put a link on the way. */
static int
make_destination(int root, const char *destination)
{
    cleanup_free char *copy = xstrdup(destination + 1);
    int folder = must(openat(root, ".", O_PATH | O_CLOEXEC), "open the new root");

    for (char *rest = copy, *name; (name = strsep(&rest, "/")) != NULL;) {
        cleanup_fd int parent = folder;

        if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
            must(-1, "make %s in the sandbox", destination);

        folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder < 0)
            die("cannot share a folder at %s: in the sandbox, \"%s\" is a link or a file",
                destination, name);
    }
    return folder;
}

void
shared_folders_widen(const struct shared_folders *shared, int root, const char *target)
{
    must(mount("places", target, "tmpfs", 0, "mode=0755"), "mount a tmpfs");

    cleanup_fd int places = must(open(target, O_PATH | O_CLOEXEC), "open a tmpfs");
    for (size_t i = 0; i < shared->list.count; i++)
        close(make_destination(places, shared->list.items[i].destination));

    cleanup_free char *options =
        xasprintf("lowerdir=/proc/self/fd/%d:/proc/self/fd/%d,userxattr", root, places);
    must(mount("overlay", target, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, options),
         "mount an overlay, which a shared folder outside /sandbox and /tmp needs");
}

void
shared_folders_attach(const struct shared_folders *shared)
{
    for (size_t i = 0; i < shared->list.count; i++) {
        const char *destination = shared->list.items[i].destination;
        cleanup_fd int place = make_destination(AT_FDCWD, destination);

        must(move_mount(shared->trees[i], "", place, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
             "mount on %s", destination);
    }
}
