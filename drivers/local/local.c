#include "drivers/local/local.h"

#include <grp.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/socket.h"
#include "base/text.h"
#include "drivers/local/host_root.h"
#include "drivers/local/launch.h"
#include "drivers/local/layout.h"
#include "drivers/local/process.h"

#define FIRST_SPARE_ID 65520
#define LAST_SPARE_ID 65533

struct local {
    struct driver driver;
    struct arena arena;
    const char *launcher;
    int sandboxes;
    uid_t uid;
    gid_t gid;
    struct host_root host_root;
};

static struct local *
local_of(struct driver *driver)
{
    return CONTAINER_OF(driver, struct local, driver);
}

static int
choose_owner(struct local *local, struct error *error)
{
    local->uid = geteuid();
    local->gid = getegid();
    if (local->uid != 0)
        return 0;

    for (id_t id = FIRST_SPARE_ID; id <= LAST_SPARE_ID; id++) {
        if (getpwuid(id) == NULL && getgrgid(id) == NULL) {
            local->uid = local->gid = id;
            return 0;
        }
    }
    return error_set(error, ERROR_FAILED_PRECONDITION, "no spare uid");
}

static void
local_close(struct driver *driver)
{
    struct local *local = local_of(driver);

    close_fd(&local->sandboxes);
    arena_free(&local->arena);
    free(local);
}

static int
prepare(struct local *local, struct error *error)
{
    const struct driver_settings *settings = local->driver.settings;
    const char *path = arena_printf(&local->arena, "%s/" LOCAL_SANDBOXES, settings->folder);

    local->launcher = file_beside_program(&local->arena, "nacre-launcher", error);
    if (local->launcher == NULL || choose_owner(local, error) < 0 ||
        file_make_folders(AT_FDCWD, path, 0700, error) < 0)
        return -1;

    local->sandboxes = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (local->sandboxes < 0)
        return error_errno(error, "cannot open %s", path);
    return host_root_refresh(&local->host_root, settings, error);
}

static struct driver *
local_open(const struct driver_settings *settings, struct error *error)
{
    struct local *local = xmalloc(sizeof(*local));

    *local = (struct local){
        .driver = { &local_driver, settings },
        .sandboxes = -1,
        .host_root.mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    if (prepare(local, error) < 0) {
        local_close(&local->driver);
        return NULL;
    }
    return &local->driver;
}

static bool
local_is_quick(UNUSED struct driver *driver, UNUSED const struct driver_sandbox *sandbox)
{
    return true;
}

static void
local_probe(UNUSED struct driver *driver, UNUSED struct driver_job *job,
            struct driver_capabilities *capabilities)
{
    *capabilities = (struct driver_capabilities){ .version = NACRE_VERSION };
}

static int
local_admit(UNUSED struct driver *driver, UNUSED struct driver_job *job,
            const struct driver_sandbox *sandbox, struct error *error)
{
    if (sandbox->image != NULL || sandbox->gpus || sandbox->cpu_millicores ||
        sandbox->memory_bytes || sandbox->disk_bytes)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the local driver takes no image, GPU or limit");
    return 0;
}

static int
lock_sandbox(struct local *local, const char *id, struct error *error)
{
    cleanup_fd int folder = openat(local->sandboxes, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
        return error_errno(error, "cannot open the sandbox's folder");
    return take_fd(&folder);
}

static int
local_create(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
             struct error *error)
{
    struct local *local = local_of(driver);
    const char *files = arena_printf(&job->arena, "%s/" LOCAL_FILES, sandbox->id);

    if (file_make_folders(local->sandboxes, files, 0700, error) < 0)
        return -1;
    if (fchownat(local->sandboxes, files, local->uid, local->gid, 0) < 0)
        return error_errno(error, "cannot give the sandbox its folder");
    return 0;
}

static int
connect_link(int folder, struct driver_job *job, struct driver_link *link, struct error *error)
{
    int fd = socket_connect(folder, LOCAL_LINK, error);

    if (fd < 0)
        return error_set(error, ERROR_FAILED_PRECONDITION, "the supervisor is not running");
    *link = (struct driver_link){ .fd = fd };
    strings_add(&link->environment, &job->arena, "PATH=" HOST_ROOT_PATH);
    return 0;
}

static int
local_start(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
            struct driver_link *link, struct error *error)
{
    struct local *local = local_of(driver);
    const struct driver_settings *settings = driver->settings;
    cleanup_fd int folder = lock_sandbox(local, sandbox->id, error);
    cleanup_fd int pidfd = -1;
    int state = folder < 0 ? -1 : process_find(folder, &pidfd, error);
    struct strings command = { 0 };

    if (state < 0)
        return -1;

    strings_add(&command, &job->arena, local->launcher);
    strings_add(&command, &job->arena, "--supervisor");
    strings_add(&command, &job->arena, settings->supervisor);
    for (size_t i = 0; i < settings->private_paths.count; i++) {
        strings_add(&command, &job->arena, "--hide");
        strings_add(&command, &job->arena, settings->private_paths.items[i]);
    }

    if (state != PROCESS_RUNNING && (host_root_refresh(&local->host_root, settings, error) < 0 ||
                                     launch(&command, folder, error) < 0))
        return -1;
    return connect_link(folder, job, link, error);
}

static int
local_join(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
           struct driver_link *link, struct error *error)
{
    cleanup_fd int folder = lock_sandbox(local_of(driver), sandbox->id, error);

    return folder < 0 ? -1 : connect_link(folder, job, link, error);
}

static int
local_stop(struct driver *driver, UNUSED struct driver_job *job, const char *id,
           struct error *error)
{
    cleanup_fd int folder = lock_sandbox(local_of(driver), id, error);

    if (folder < 0)
        return error->code == ERROR_NOT_FOUND ? 0 : -1;
    return process_end(folder, error);
}

static int
local_delete(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    if (local_stop(driver, job, id, error) < 0)
        return -1;
    return file_remove_tree(local_of(driver)->sandboxes, id, error);
}

static int
local_list(struct driver *driver, struct driver_job *job, struct strings *ids, struct error *error)
{
    return file_list(local_of(driver)->sandboxes, ".", &job->arena, ids, error);
}

const struct driver_type local_driver = {
    .name = "local",
    .is_quick = local_is_quick,
    .open = local_open,
    .close = local_close,
    .probe = local_probe,
    .admit = local_admit,
    .create = local_create,
    .start = local_start,
    .join = local_join,
    .stop = local_stop,
    .delete = local_delete,
    .list = local_list,
};
