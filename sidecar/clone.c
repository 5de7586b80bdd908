#include "sidecar/clone.h"

#include "base/copy.h"
#include "base/file.h"
#include "sidecar/layout.h"
#include "supervisor/seed.h"

static int
copy_anew(int from, int to, const char *name, struct error *error)
{
    if (file_remove_tree(to, name, error) < 0 || copy_entry(from, to, name, error) < 0)
        return -1;
    return syncfs(to) < 0 ? error_errno(error, "cannot write %s to the volume", name) : 0;
}

/* The mark that keeps the image's own files out comes last, and so says that the copy is whole. */
int
clone_volume(struct error *error)
{
    cleanup_fd int from = open(SIDECAR_ORIGINAL, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cleanup_fd int to = open(SIDECAR_COPY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (from < 0 || to < 0)
        return error_errno(error, "cannot open the volumes");
    if (faccessat(to, SEED_MARK, F_OK, 0) == 0)
        return 0;
    if (copy_anew(from, to, "sandbox", error) < 0 || copy_anew(from, to, "tmp", error) < 0)
        return -1;
    return copy_anew(from, to, SEED_MARK, error);
}
