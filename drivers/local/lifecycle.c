#include "drivers/local/lifecycle.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/socket.h"
#include "base/text.h"
#include "drivers/image/image.h"
#include "drivers/launch.h"
#include "drivers/local/cgroup.h"
#include "drivers/local/disk.h"
#include "drivers/local/fate.h"
#include "drivers/local/folder.h"
#include "drivers/local/hidden.h"
#include "drivers/local/layout.h"
#include "drivers/local/process.h"
#include "drivers/local/state.h"
#include "drivers/shared.h"

#define FILES_DRAFT LOCAL_FILES ".draft"

static int
lock_sandbox(const struct local *local, const char *id, struct error *error)
{
    return folder_lock(local->sandboxes, id, error);
}

/* LOCAL_FILES appears last and with its owner, so a sandbox that has it is whole. */
static int
make_files(const struct local *local, int folder, struct error *error)
{
    if (mkdirat(folder, FILES_DRAFT, 0700) < 0 && errno != EEXIST)
        return error_errno(error, "cannot make the sandbox's files");
    if (fchownat(folder, FILES_DRAFT, local->uid, local->gid, 0) < 0)
        return error_errno(error,
                           "cannot give the sandbox's files to uid %u, which a gateway that is "
                           "root must be able to do; run it as another user",
                           local->uid);
    if (renameat(folder, FILES_DRAFT, folder, LOCAL_FILES) < 0)
        return error_errno(error, "cannot make the sandbox's files");
    return 0;
}

int
local_create(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
             struct error *error)
{
    struct local *local = local_of(driver);
    const char *image = local_image_for(local, sandbox);

    cleanup_fd int folder = folder_make(local->sandboxes, sandbox->id, error);
    if (folder < 0)
        return -1;
    if (faccessat(folder, LOCAL_FILES, F_OK, 0) == 0)
        return 0;
    if (sandbox->snapshot != NULL)
        return shelf_take(&local->shelf, job, sandbox, folder, error);

    if (image != NULL && image_hold(local->images, job, image, driver->settings->pull_policy,
                                    sandbox->id, error) < 0)
        return -1;
    if (sandbox->disk_bytes > 0 &&
        disk_make(folder, sandbox->disk_bytes, local->uid, local->gid, error) < 0)
        return -1;
    return make_files(local, folder, error);
}

/* The root is NULL for a sandbox on the host's system folders. */
static int
find_image(const struct local *local, struct arena *arena, const struct driver_sandbox *sandbox,
           struct image *image, struct error *error)
{
    int held = image_held(local->images, arena, sandbox->id, image, error);

    if (held != 0)
        return held < 0 ? -1 : 0;
    if (sandbox->image != NULL)
        return error_set(error, ERROR_NOT_FOUND, "the sandbox's copy of %s is gone",
                         sandbox->image);

    *image = (struct image){ 0 };
    strings_add(&image->environment, arena, "PATH=" HOST_ROOT_PATH);
    return 0;
}

/* Fails with FAILED_PRECONDITION only if there is no supervisor to connect to. */
static int
connect_link(int folder, struct driver_job *job, const struct image *image,
             struct driver_link *link, struct error *error)
{
    cleanup_fd int pidfd = -1;

    if (faccessat(folder, LOCAL_FILES, F_OK, 0) < 0)
        return error_errno(error, "the sandbox's files are gone");

    int state = process_find(folder, &pidfd, error);
    if (state < 0)
        return -1;
    if (state != PROCESS_RUNNING)
        return fate_explain(folder, state, &job->arena, error);

    int fd = socket_connect(folder, LOCAL_LINK, error);
    if (fd < 0 && (error->number == ECONNREFUSED || error->number == ENOENT))
        return fate_explain(folder, PROCESS_ENDED, &job->arena, error);
    if (fd < 0 && error->number == EAGAIN)
        return error_set(error, ERROR_UNAVAILABLE, "the sandbox's supervisor does not answer");
    if (fd < 0)
        return -1;

    *link = image_link(image, fd);
    return 0;
}

static int
end_sandbox(int folder, struct error *error)
{
    /* If we are killed just after the supervisor, the next gateway must not reach it dying. */
    (void)unlinkat(folder, LOCAL_LINK, 0);

    return process_end(folder, error) < 0 ? -1 : cgroup_remove(folder, error);
}

static void
add_flag(struct strings *command, struct arena *arena, const char *flag, const char *value)
{
    strings_add(command, arena, arena_printf(arena, "--%s=%s", flag, value));
}

static int
plan_root(struct local *local, struct arena *arena, const struct image *image,
          struct strings *command, struct error *error)
{
    const struct driver_settings *settings = local->driver.settings;

    /* By then the launcher may have no right to the folders above the driver's. */
    if (image->root != NULL) {
        add_flag(command, arena, "image",
                 arena_printf(arena, LOCAL_UP "%s", image->root + strlen(settings->folder) + 1));
        return 0;
    }

    struct strings hidden = hidden_paths(arena, &settings->private_paths, local->home);
    for (size_t i = 0; i < hidden.count; i++)
        add_flag(command, arena, "hide", hidden.items[i]);
    return host_root_refresh(&local->host_root, settings, error);
}

static int
launch_supervisor(struct local *local, struct arena *arena, const struct driver_sandbox *sandbox,
                  const struct image *image, int folder, struct error *error)
{
    const struct driver_settings *settings = local->driver.settings;
    struct strings command = { 0 };

    strings_add(&command, arena, local->launcher);
    add_flag(&command, arena, "supervisor",
             image->root == NULL ? settings->supervisor
                                 : driver_supervisor_for_images(settings, arena));
    add_flag(&command, arena, "shared-memory",
             arena_printf(arena, "%" PRIu64, driver_shared_memory(sandbox)));
    if (sandbox->disk_bytes > 0)
        strings_add(&command, arena, "--disk");
    for (size_t i = 0; i < sandbox->mounts.count; i++) {
        const struct mount *mount = &sandbox->mounts.items[i];

        add_flag(&command, arena, "mount",
                 arena_printf(arena, "%s:%s:%s", mount->host, mount->destination,
                              mount->read_only ? "ro" : "rw"));
    }

    if (shared_check(settings, &sandbox->mounts, error) < 0 ||
        plan_root(local, arena, image, &command, error) < 0 ||
        cgroup_make(&local->hierarchies, sandbox, folder, arena, &command, error) < 0)
        return -1;
    return launch(&command, folder, error);
}

int
local_start(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
            struct driver_link *link, struct error *error)
{
    struct local *local = local_of(driver);
    cleanup_fd int folder = lock_sandbox(local, sandbox->id, error);
    struct image image;
    struct error ignored;

    if (folder < 0 || find_image(local, &job->arena, sandbox, &image, error) < 0)
        return -1;
    if (connect_link(folder, job, &image, link, error) == 0)
        return 0;
    if (error->code != ERROR_FAILED_PRECONDITION || end_sandbox(folder, error) < 0)
        return -1;

    if (launch_supervisor(local, &job->arena, sandbox, &image, folder, error) == 0 &&
        connect_link(folder, job, &image, link, error) == 0)
        return 0;

    /* The gateway would take NOT_FOUND to mean that the sandbox's files are gone. */
    if (error->code == ERROR_NOT_FOUND)
        error->code = ERROR_FAILED_PRECONDITION;
    (void)end_sandbox(folder, &ignored);
    return -1;
}

int
local_join(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
           struct driver_link *link, struct error *error)
{
    struct local *local = local_of(driver);
    cleanup_fd int folder = lock_sandbox(local, sandbox->id, error);
    struct image image;

    if (folder < 0 || find_image(local, &job->arena, sandbox, &image, error) < 0)
        return -1;
    return connect_link(folder, job, &image, link, error);
}

int
local_stop(struct driver *driver, UNUSED struct driver_job *job, const char *id,
           struct error *error)
{
    cleanup_fd int folder = lock_sandbox(local_of(driver), id, error);

    if (folder < 0)
        return error->code == ERROR_NOT_FOUND ? 0 : -1;
    return end_sandbox(folder, error);
}

int
local_delete(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    struct local *local = local_of(driver);
    const char *files = arena_printf(&job->arena, "%s/" LOCAL_FILES, id);

    /* The folder goes last: while it is listed, a later gateway finishes the work. */
    if (local_stop(driver, job, id, error) < 0 ||
        file_remove_tree(local->sandboxes, files, error) < 0 ||
        image_release(local->images, id, error) < 0)
        return -1;
    return file_remove_tree(local->sandboxes, id, error);
}

int
local_change_image(struct driver *driver, struct driver_job *job,
                   const struct driver_sandbox *sandbox, struct error *error)
{
    struct local *local = local_of(driver);
    struct image old;
    int held = image_held(local->images, &job->arena, sandbox->id, &old, error);

    if (held < 0)
        return -1;

    /* Its files are laid out another way. */
    if (held == 0)
        return error_invalid(error, "image",
                             "a sandbox on the host's system folders cannot be given one; create "
                             "a new sandbox, and copy the files over");
    return image_hold_instead(local->images, job, sandbox->image, driver->settings->pull_policy,
                              sandbox->id, &old, error);
}

int
local_snapshot(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
               const struct driver_snapshot *snapshot, struct error *error)
{
    struct local *local = local_of(driver);
    cleanup_fd int folder = lock_sandbox(local, sandbox->id, error);

    return folder < 0 ? -1 : shelf_put(&local->shelf, job, sandbox->id, folder, snapshot, error);
}
