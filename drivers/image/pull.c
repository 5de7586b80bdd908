/* Images from registries. */
#include "base/file.h"
#include "base/text.h"
#include "drivers/image/import.h"
#include "drivers/image/registry.h"
#include "drivers/image/staged.h"

#define MAX_ATTEMPTS 3

struct pull {
    struct import import;
    struct registry *registry;
};

struct download {
    struct import *import;
    enum blob_kind kind;
    int fd;
    uint64_t done;
    uint64_t limit;
};

static int
receive(void *context, struct slice piece, struct error *error)
{
    struct download *download = context;

    download->done += piece.size;
    if (download->done > download->limit)
        return error_set(error, ERROR_DATA_LOSS,
                         "it is corrupt: the registry sends more than the expected %ju bytes",
                         (uintmax_t)download->limit);
    if (file_write_all(download->fd, piece.data, piece.size) < 0)
        return error_errno(error, "cannot store the download");

    if (download->kind == BLOB_LAYER)
        import_report_download(download->import, download->done, download->limit);
    return 0;
}

static int
open_blob(struct import *import, const struct blob *blob, enum blob_kind kind, struct error *error)
{
    struct registry *registry = CONTAINER_OF(import, struct pull, import)->registry;
    uint64_t limit = kind == BLOB_LAYER ? MIN(blob->size, UNPACK_MAX_BYTES) : MANIFEST_MAX_SIZE;
    cleanup_free char *path = xasprintf("%s/%s", kind == BLOB_MANIFEST ? "manifests" : "blobs",
                                        blob->digest != NULL ? blob->digest : blob->path);

    if (kind == BLOB_LAYER)
        import_report_download(import, 0, limit);

    /* Only a download that broke off is tried again: a registry that is down fails at once. */
    for (int attempt = 1;; attempt++) {
        cleanup_fd int fd = cache_open_scratch_file(import->cache, error);
        struct download download = { import, kind, fd, 0, limit };

        if (fd < 0)
            return -1;
        if (registry_get(registry, path, receive, &download, error) == 0)
            return take_fd(&fd);
        if (error->code != ERROR_UNAVAILABLE || download.done == 0 || attempt == MAX_ATTEMPTS)
            return -1;
    }
}

/* An id, or a name such as Podman gives to what it builds. */
static bool
is_local(const char *name)
{
    return reference_is_digest(name) || text_after(name, "localhost/") != NULL;
}

static int
pull_for(struct image_cache *cache, struct driver_job *job, const char *name, const char *holder,
         struct error *error)
{
    cleanup_registry struct registry registry = { 0 };
    struct strings names = { 0 };
    struct manifest manifest;

    if (is_local(name))
        return error_set(error, ERROR_NOT_FOUND,
                         "image %.300s is not found in any registry, since its name is a local "
                         "one: get it with `openshell image load`",
                         name);
    if (registry_open(&registry, job, name, error) < 0)
        return -1;

    const char *full = names_normal(&job->arena, name, error);
    const struct blob top = { registry.reference.digest, registry.reference.tag, 0 };
    struct pull pull = { { cache, job, open_blob, "Pulling", .subject = full }, &registry };

    strings_add(&names, &job->arena, full);
    job->progress(job, "Pulling", arena_printf(&job->arena, "Pulling %s", full));
    if (import_resolve(&pull.import, top, &manifest, error) < 0 ||
        import_image(&pull.import, &manifest, &names, holder, error) < 0)
        return import_explain(&pull.import, "pull", error);

    job->progress(job, "Pulled", arena_printf(&job->arena, "Pulled %s", full));
    return 0;
}

int
image_pull(struct image_cache *cache, struct driver_job *job, const char *name, struct error *error)
{
    return pull_for(cache, job, name, NULL, error);
}

static int
find_or_pull(struct image_cache *cache, struct driver_job *job, const char *name,
             enum pull_policy policy, const char *holder, struct error *error)
{
    const char *staged = text_after(name, DRIVER_STAGED_IMAGE);
    int held = 0;

    if (staged != NULL && driver_is_id(staged))
        return staged_hold(cache, job, staged, holder, error);
    if (policy != PULL_ALWAYS || is_local(name))
        held = cache_hold_named(cache, name, holder, error);
    if (held != 0)
        return held < 0 ? -1 : 0;

    if (policy == PULL_NEVER)
        return error_set(error, ERROR_NOT_FOUND,
                         "image %.300s is not here, and the pull policy is never: get it with "
                         "`openshell image pull` or `openshell image load`",
                         name);
    return pull_for(cache, job, name, holder, error);
}

int
image_hold(struct image_cache *cache, struct driver_job *job, const char *name,
           enum pull_policy policy, const char *holder, struct error *error)
{
    struct image image;
    int held = image_held(cache, &job->arena, holder, &image, error);

    if (held != 0)
        return held < 0 ? -1 : 0;
    return find_or_pull(cache, job, name, policy, holder, error);
}

int
image_hold_instead(struct image_cache *cache, struct driver_job *job, const char *name,
                   enum pull_policy policy, const char *holder, const struct image *old,
                   struct error *error)
{
    if (find_or_pull(cache, job, name, policy, holder, error) < 0)
        return -1;

    cache_collect(cache, old->id);
    return 0;
}
