#include "drivers/local/launcher/host_folders.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/text.h"
#include "drivers/local/launcher/mounts.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"

static const char *const system_folders[] = { LOCAL_SYSTEM_FOLDERS };

void
host_folders_hide(const struct strings *paths, int root)
{
    for (size_t i = 0; i < paths->count; i++) {
        char real[PATH_MAX];
        struct stat status;

        if (realpath(paths->items[i], real) == NULL || stat(real, &status) < 0)
            continue;
        if (!text_after(real, "/usr/") && !text_after(real, "/opt/"))
            continue;
        mounts_bind(root, S_ISDIR(status.st_mode) ? LOCAL_EMPTY : "dev/null", real, 0,
                    MOUNTS_READ_ONLY);
    }
}

void
host_folders_mount(void)
{
    for (size_t i = 0; i < COUNT(system_folders); i++) {
        const char *path = system_folders[i];
        struct stat status;

        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            mounts_bind(AT_FDCWD, path, path + 1, AT_RECURSIVE, MOUNTS_READ_ONLY);
    }
}
