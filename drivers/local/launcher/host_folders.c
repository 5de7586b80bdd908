#include "drivers/local/launcher/host_folders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "drivers/local/launcher/mounts.h"
#include "drivers/local/launcher/report.h"
#include "drivers/local/layout.h"

static const char *const system_folders[] = { LOCAL_SYSTEM_FOLDERS };

void
host_folders_hide(const struct strings *paths, int root)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        struct stat status;
        int found = stat(path, &status);

        /* An earlier cover may hide it already. What we may not reach, the sandbox may not. */
        if (found < 0 && (errno == ENOENT || errno == EACCES))
            continue;
        must(found, "hide %s", path);
        mounts_bind(root, S_ISDIR(status.st_mode) ? LOCAL_EMPTY : "dev/null", path, 0,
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
