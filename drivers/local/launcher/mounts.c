#include "drivers/local/launcher/mounts.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "drivers/local/launcher/report.h"

int
mounts_copy(int directory, const char *path, unsigned flags, uint64_t attributes)
{
    struct mount_attr change = { .attr_set = attributes };
    int tree = must(open_tree(directory, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | flags),
                    "bind %s", path);

    must(mount_setattr(tree, "", AT_EMPTY_PATH | flags, &change, sizeof(change)),
         "restrict the mount of %s, which takes Linux 5.12 or later", path);
    return tree;
}

void
mounts_attach(int tree, int directory, const char *path)
{
    must(move_mount(tree, "", directory, path, MOVE_MOUNT_F_EMPTY_PATH), "mount on %s", path);
}

void
mounts_bind(int directory, const char *source, const char *target, unsigned flags,
            uint64_t attributes)
{
    cleanup_fd int tree = mounts_copy(directory, source, flags, attributes);

    mounts_attach(tree, AT_FDCWD, target);
}
