#include "drivers/vm/vm.h"

#include "base/file.h"
#include "drivers/image/image.h"
#include "drivers/local/layout.h"
#include "drivers/local/owner.h"
#include "drivers/vm/lifecycle.h"
#include "drivers/vm/probe.h"
#include "drivers/vm/snapshot.h"
#include "drivers/vm/state.h"

static void
vm_close(struct driver *driver)
{
    struct vm *vm = vm_of(driver);

    trial_close(vm);
    image_cache_close(vm->images);
    close_fd(&vm->sandboxes);
    close_fd(&vm->folder);
    arena_free(&vm->arena);
    free(vm);
}

/* nacre-vm does not stay in the gateway's working folder. */
static const char *
absolute(struct arena *arena, const char *path)
{
    cleanup_free char *here = get_current_dir_name();

    return path[0] == '/' || here == NULL ? path : arena_printf(arena, "%s/%s", here, path);
}

static int
prepare(struct vm *vm, struct error *error)
{
    const struct driver_settings *settings = vm->driver.settings;
    const char *images = arena_printf(&vm->arena, "%s/" LOCAL_IMAGES, settings->local_folder);
    const char *launcher = file_beside_program(&vm->arena, "nacre-launcher", error);

    vm->kernel = absolute(&vm->arena, settings->vm->kernel);
    vm->keeper = file_beside_program(&vm->arena, "nacre-vm", error);
    if (launcher == NULL || vm->keeper == NULL || owner_choose(&vm->uid, &vm->gid, error) < 0)
        return -1;

    vm->folder = open(settings->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (vm->folder < 0)
        return error_errno(error, "cannot open %s", settings->folder);
    if (file_make_folders(vm->folder, LOCAL_SANDBOXES, 0700, error) < 0)
        return -1;

    vm->sandboxes = openat(vm->folder, LOCAL_SANDBOXES, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (vm->sandboxes < 0)
        return error_errno(error, "cannot open %s/" LOCAL_SANDBOXES, settings->folder);

    vm->hierarchies = hierarchies_of_host(&vm->arena);
    vm->images = image_cache_open(images, vm->uid, vm->gid, error);
    if (vm->images == NULL)
        return -1;

    vm->driver.staging_folder = image_staging_folder(vm->images, &vm->arena);
    return shelf_open(&vm->shelf, settings, launcher, vm->images, error);
}

static struct driver *
vm_open(const struct driver_settings *settings, struct error *error)
{
    struct vm *vm = xmalloc(sizeof(*vm));

    *vm = (struct vm){
        .driver = { .type = &vm_driver, .settings = settings },
        .folder = -1,
        .sandboxes = -1,
    };
    if (prepare(vm, error) < 0) {
        vm_close(&vm->driver);
        return NULL;
    }

    trial_open(vm);
    return &vm->driver;
}

static int
vm_list(struct driver *driver, struct driver_job *job, struct strings *ids, struct error *error)
{
    return file_list(vm_of(driver)->sandboxes, ".", &job->arena, ids, error);
}

static int
vm_list_images(struct driver *driver, struct driver_job *job, struct driver_images *images,
               struct error *error)
{
    return image_list(vm_of(driver)->images, job, images, error);
}

static int
vm_pull_image(struct driver *driver, struct driver_job *job, const char *name, struct error *error)
{
    return image_pull(vm_of(driver)->images, job, name, error);
}

static int
vm_load_image(struct driver *driver, struct driver_job *job, int archive_fd, struct strings *names,
              struct error *error)
{
    return image_load(vm_of(driver)->images, job, archive_fd, names, error);
}

static int
vm_remove_image(struct driver *driver, struct driver_job *job, const char *name,
                struct error *error)
{
    return image_remove(vm_of(driver)->images, job, name, error);
}

const struct driver_type vm_driver = {
    .name = "vm",
    .open = vm_open,
    .close = vm_close,
    .probe = vm_probe,
    .admit = vm_admit,
    .create = vm_create,
    .start = vm_start,
    .join = vm_join,
    .stop = vm_stop,
    .delete = vm_delete,
    .list = vm_list,
    .snapshot = vm_snapshot,
    .delete_snapshot = vm_delete_snapshot,
    .list_snapshots = vm_list_snapshots,
    .list_images = vm_list_images,
    .pull_image = vm_pull_image,
    .load_image = vm_load_image,
    .remove_image = vm_remove_image,
};
