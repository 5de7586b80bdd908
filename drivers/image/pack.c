/* An unpacked image as one file, which a virtual machine can take for a disk. */
#include <fts.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "drivers/image/cache.h"
#include "drivers/launch.h"

#define BLOCK_SIZE 4096
#define SPARE_BLOCKS 8192
#define SPARE_INODES 64

struct extent {
    uint64_t blocks;
    uint64_t inodes;
};

/* Without root, mkfs cannot copy a file that denies its owner, as some images' /etc/shadow does. */
static int
count_entry(const FTSENT *entry, struct extent *extent, struct error *error)
{
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS) {
        errno = entry->fts_errno;
        return error_errno(error, "cannot read one of its files");
    }

    const struct stat *status = entry->fts_statp;
    if (entry->fts_info == FTS_F && !(status->st_mode & S_IRUSR) &&
        chmod(entry->fts_accpath, (status->st_mode & ALLPERMS) | S_IRUSR) < 0)
        return error_errno(error, "cannot make one of its files readable");

    extent->inodes++;
    extent->blocks += (uint64_t)status->st_size / BLOCK_SIZE + 2;
    return 0;
}

static int
measure(const char *root, struct extent *extent, struct error *error)
{
    FTS *walk = must_allocate(
        fts_open((char *const[]){ (char *)root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    int result = 0;

    for (const FTSENT *entry; result == 0 && (entry = fts_read(walk)) != NULL;)
        result = count_entry(entry, extent, error);

    fts_close(walk);
    return result;
}

/* The file is sparse, so room to spare costs nothing. */
static int
format(int file, const char *root, const struct extent *extent, struct arena *arena,
       struct error *error)
{
    uint64_t blocks = extent->blocks + extent->blocks / 4 + SPARE_BLOCKS;
    struct stat owner;

    if (stat(root, &owner) < 0 || ftruncate(file, (off_t)(blocks * BLOCK_SIZE)) < 0)
        return error_errno(error, "cannot make a file for it");

    const char *items[] = {
        LAUNCH_MKFS,
        "-qF",
        "-b4096",
        "-m0",
        "-O^has_journal,^resize_inode",
        arena_printf(arena, "-N%" PRIu64, extent->inodes + SPARE_INODES),
        arena_printf(arena, "-Eroot_owner=%u:%u,no_copy_xattrs,lazy_itable_init,nodiscard",
                     owner.st_uid, owner.st_gid),
        arena_printf(arena, "-d%s", root),
        "/proc/self/fd/0",
        NULL,
    };
    return launch(&(struct strings){ .items = items, .count = COUNT(items) - 1 }, file, error);
}

static int
pack(struct image_cache *cache, struct driver_job *job, const struct image *image,
     struct error *error)
{
    cleanup_draft struct draft draft = { 0 };
    struct extent extent = { 0 };

    if (access(image->packed, F_OK) == 0)
        return 0;

    job->progress(job, "Packing", "making a disk of the image, which is done once");
    if (cache_open_draft(cache, job, &draft, error) < 0 || measure(image->root, &extent, error) < 0)
        return -1;

    const char *path = arena_printf(&job->arena, "%s/packed", draft.path);
    cleanup_fd int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return error_errno(error, "cannot make %s", path);
    if (format(file, image->root, &extent, &job->arena, error) < 0)
        return -1;

    if (fsync(file) < 0 || rename(path, image->packed) < 0)
        return error_errno(error, "cannot store it");
    return 0;
}

int
image_pack(struct image_cache *cache, struct driver_job *job, const struct image *image,
           struct error *error)
{
    if (access(image->packed, F_OK) == 0)
        return 0;
    if (cache_claim(cache, job, image->id, error) < 0)
        return -1;

    int result = pack(cache, job, image, error);
    cache_unclaim(cache, image->id);
    return result < 0 ? error_wrap(error, "cannot make a disk of the image") : 0;
}
