#include "drivers/image/staged.h"

#include <fcntl.h>
#include <string.h>

#include "drivers/image/digest.h"
#include "drivers/image/import.h"

static int
unpack_root(struct image_cache *cache, struct driver_job *job, const char *path, const char *id,
            struct error *error)
{
    cleanup_draft struct draft draft = { 0 };
    json_auto_t *configuration = json_object();
    cleanup_fd int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT)
        return error_set(error, ERROR_NOT_FOUND, "it is used up or has expired; stage it again");
    if (fd < 0)
        return error_errno(error, "cannot open it");

    job->progress(job, "Loading", "Loading the staged root file system");
    if (cache_open_draft(cache, job, &draft, error) < 0 ||
        unpack(&draft.unpacking, fd, NULL, error) < 0)
        return -1;
    return cache_commit_draft(&draft, id, configuration, error);
}

int
staged_hold(struct image_cache *cache, struct driver_job *job, const char *file, const char *holder,
            struct error *error)
{
    const struct import import = { .subject = "the staged root file system" };
    const char *path =
        arena_printf(&job->arena, "%s/%s", image_staging_folder(cache, &job->arena), file);
    const struct strings no_names = { 0 };
    cleanup_digest struct digest digest = digest_start(NULL);
    char id[DIGEST_TEXT_SIZE];

    /* No other has the file's name, which saves reading it twice for an id. */
    digest_add(&digest, file, strlen(file));
    digest_finish(&digest, id);

    int result = cache_claim(cache, job, id, error);
    if (result < 0)
        return -1;
    if (result == 0)
        result = unpack_root(cache, job, path, id, error);
    if (result >= 0)
        result = cache_keep(cache, id, &no_names, holder, error);
    cache_unclaim(cache, id);

    if (!job->cancelled)
        (void)unlink(path);
    return result < 0 ? import_explain(&import, "load", error) : 0;
}
