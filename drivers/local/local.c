#include "drivers/local/local.h"

#include "base/file.h"
#include "base/text.h"
#include "drivers/image/image.h"
#include "drivers/image/reference.h"
#include "drivers/local/cgroup.h"
#include "drivers/local/disk.h"
#include "drivers/local/layout.h"
#include "drivers/local/lifecycle.h"
#include "drivers/local/owner.h"
#include "drivers/local/probe.h"
#include "drivers/local/state.h"

static void
local_close(struct driver *driver)
{
    struct local *local = local_of(driver);

    image_cache_close(local->images);
    close_fd(&local->sandboxes);
    arena_free(&local->arena);
    free(local);
}

static int
prepare(struct local *local, struct error *error)
{
    const struct driver_settings *settings = local->driver.settings;
    const char *path = arena_printf(&local->arena, "%s/" LOCAL_SANDBOXES, settings->folder);
    const char *images = arena_printf(&local->arena, "%s/" LOCAL_IMAGES, settings->folder);
    const char *home = getenv("HOME");

    local->launcher = file_beside_program(&local->arena, "nacre-launcher", error);
    if (local->launcher == NULL || owner_choose(&local->uid, &local->gid, error) < 0 ||
        file_make_folders(AT_FDCWD, path, 0700, error) < 0)
        return -1;

    local->sandboxes = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (local->sandboxes < 0)
        return error_errno(error, "cannot open %s", path);

    local->images = image_cache_open(images, local->uid, local->gid, error);
    if (local->images == NULL ||
        shelf_open(&local->shelf, settings, local->launcher, local->images, error) < 0)
        return -1;

    local->driver.staging_folder = image_staging_folder(local->images, &local->arena);
    if (!text_empty(home))
        local->home = arena_strdup(&local->arena, home);
    local->hierarchies = hierarchies_of_host(&local->arena);
    return host_root_refresh(&local->host_root, settings, error);
}

static struct driver *
local_open(const struct driver_settings *settings, struct error *error)
{
    struct local *local = xmalloc(sizeof(*local));

    *local = (struct local){
        .driver = { .type = &local_driver, .settings = settings },
        .sandboxes = -1,
        .host_root.mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    if (prepare(local, error) < 0) {
        local_close(&local->driver);
        return NULL;
    }
    return &local->driver;
}

static int
local_admit(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
            struct error *error)
{
    const char *image = local_image_for(local_of(driver), sandbox);
    struct reference reference;

    if (image != NULL && reference_parse(&reference, &job->arena, image, error) < 0)
        return -1;
    if (sandbox->gpus > 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the local driver passes no GPU in: use the docker or podman driver");
    if (sandbox->disk_bytes > 0 && disk_admit(sandbox->disk_bytes, error) < 0)
        return -1;
    return cgroup_admit(&local_of(driver)->hierarchies, sandbox, error);
}

static int
local_list(struct driver *driver, struct driver_job *job, struct strings *ids, struct error *error)
{
    return file_list(local_of(driver)->sandboxes, ".", &job->arena, ids, error);
}

static int
local_delete_snapshot(struct driver *driver, struct driver_job *job, const char *id,
                      struct error *error)
{
    return shelf_remove(&local_of(driver)->shelf, job, id, error);
}

static int
local_list_snapshots(struct driver *driver, struct driver_job *job, struct strings *ids,
                     struct error *error)
{
    return shelf_list(&local_of(driver)->shelf, job, ids, error);
}

static int
local_list_images(struct driver *driver, struct driver_job *job, struct driver_images *images,
                  struct error *error)
{
    return image_list(local_of(driver)->images, job, images, error);
}

static int
local_pull_image(struct driver *driver, struct driver_job *job, const char *name,
                 struct error *error)
{
    return image_pull(local_of(driver)->images, job, name, error);
}

static int
local_load_image(struct driver *driver, struct driver_job *job, int archive_fd,
                 struct strings *names, struct error *error)
{
    return image_load(local_of(driver)->images, job, archive_fd, names, error);
}

static int
local_remove_image(struct driver *driver, struct driver_job *job, const char *name,
                   struct error *error)
{
    return image_remove(local_of(driver)->images, job, name, error);
}

const struct driver_type local_driver = {
    .name = "local",
    .shares_folders = true,
    .open = local_open,
    .close = local_close,
    .probe = local_probe,
    .admit = local_admit,
    .create = local_create,
    .start = local_start,
    .join = local_join,
    .stop = local_stop,
    .delete = local_delete,
    .change_image = local_change_image,
    .list = local_list,
    .snapshot = local_snapshot,
    .delete_snapshot = local_delete_snapshot,
    .list_snapshots = local_list_snapshots,
    .list_images = local_list_images,
    .pull_image = local_pull_image,
    .load_image = local_load_image,
    .remove_image = local_remove_image,
};
