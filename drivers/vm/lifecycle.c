#include "drivers/vm/lifecycle.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/socket.h"
#include "bridge/bridge.h"
#include "drivers/image/image.h"
#include "drivers/image/reference.h"
#include "drivers/local/disk.h"
#include "drivers/local/folder.h"
#include "drivers/local/layout.h"
#include "drivers/vm/layout.h"
#include "drivers/vm/machine.h"

/* Emulated guests that boot together share the host's processors. */
#define BOOT_TIMEOUT_MS 300000
#define ANSWER_TIMEOUT_MS 30000

int
vm_admit(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
         struct error *error)
{
    struct reference reference;

    if (reference_parse(&reference, &job->arena, driver_image_name(driver->settings, sandbox),
                        error) < 0)
        return -1;
    if (sandbox->gpus > 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the vm driver passes no GPU in: use the docker or podman driver");
    if (sandbox->disk_bytes > 0 && disk_check_size(sandbox->disk_bytes, error) < 0)
        return -1;
    if (machine_admit(sandbox, error) < 0)
        return -1;
    return trial_verdict(vm_of(driver), error) < 0 ? -1 : 0;
}

static int
find_image(const struct vm *vm, struct arena *arena, const char *id, struct image *image,
           struct error *error)
{
    int held = image_held(vm->images, arena, id, image, error);

    if (held == 0)
        return error_set(error, ERROR_NOT_FOUND, "the sandbox's image is gone");
    return held < 0 ? -1 : 0;
}

/* The disk appears last, so a sandbox that has it is whole. Its owner is whom the guest runs. */
int
vm_create(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
          struct error *error)
{
    struct vm *vm = vm_of(driver);
    cleanup_fd int folder = folder_make(vm->sandboxes, sandbox->id, error);
    uint64_t size = sandbox->disk_bytes > 0 ? sandbox->disk_bytes : MACHINE_DEFAULT_DISK;
    struct image image;
    struct stat owner;

    if (folder < 0)
        return -1;
    if (faccessat(folder, LOCAL_DISK, F_OK, 0) == 0)
        return 0;
    if (sandbox->snapshot != NULL)
        return shelf_take(&vm->shelf, job, sandbox, folder, error);

    if (image_hold(vm->images, job, driver_image_name(driver->settings, sandbox),
                   driver->settings->pull_policy, sandbox->id, error) < 0 ||
        find_image(vm, &job->arena, sandbox->id, &image, error) < 0)
        return -1;
    if (stat(image.root, &owner) < 0)
        return error_errno(error, "cannot find the image's files");
    return disk_make(folder, size, owner.st_uid, owner.st_gid, error);
}

/* Returns the locked folder. */
static int
open_sandbox(const struct vm *vm, struct driver_job *job, const char *id, struct image *image,
             struct error *error)
{
    cleanup_fd int folder = folder_lock(vm->sandboxes, id, error);

    if (folder < 0 || find_image(vm, &job->arena, id, image, error) < 0)
        return -1;
    if (faccessat(folder, LOCAL_DISK, F_OK, 0) < 0)
        return error_errno(error, "the sandbox's disk is gone");
    return take_fd(&folder);
}

static int
connect_link(int folder, const struct image *image, struct driver_link *link, struct error *error)
{
    int port = socket_connect(folder, VM_LINK, error);
    int fd =
        port < 0 ? -1 : bridge_attach(&(struct bridge_wire){ .fd = port, .lasting = true }, error);

    if (fd < 0)
        return -1;

    *link = image_link(image, fd);
    return 0;
}

static int
boot(struct vm *vm, struct driver_job *job, const struct driver_sandbox *sandbox,
     const struct image *image, int folder, struct error *error)
{
    int accelerator = trial_verdict(vm, error);
    const struct machine_plan plan = { accelerator == VM_KVM, sandbox, image->packed };

    if (accelerator < 0 || image_pack(vm->images, job, image, error) < 0 ||
        machine_start(vm, &job->arena, &plan, folder, error) < 0)
        return -1;
    return machine_greet(folder, job, BOOT_TIMEOUT_MS, error);
}

int
vm_start(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
         struct driver_link *link, struct error *error)
{
    struct vm *vm = vm_of(driver);
    struct image image;
    cleanup_fd int folder = open_sandbox(vm, job, sandbox->id, &image, error);
    struct error ignored;

    if (folder < 0)
        return -1;
    if (machine_greet(folder, job, BOOT_TIMEOUT_MS, error) == 0)
        return connect_link(folder, &image, link, error);
    if (error->code == ERROR_CANCELLED || machine_kill(folder, error) < 0)
        return -1;

    if (boot(vm, job, sandbox, &image, folder, error) == 0)
        return connect_link(folder, &image, link, error);

    /* The gateway would take NOT_FOUND to mean that the sandbox's files are gone. */
    if (error->code == ERROR_NOT_FOUND)
        error->code = ERROR_FAILED_PRECONDITION;
    if (error->code != ERROR_CANCELLED)
        (void)machine_kill(folder, &ignored);
    return -1;
}

int
vm_join(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
        struct driver_link *link, struct error *error)
{
    struct image image;
    cleanup_fd int folder = open_sandbox(vm_of(driver), job, sandbox->id, &image, error);

    if (folder < 0 || machine_greet(folder, job, ANSWER_TIMEOUT_MS, error) < 0)
        return -1;
    return connect_link(folder, &image, link, error);
}

int
vm_stop(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    cleanup_fd int folder = folder_lock(vm_of(driver)->sandboxes, id, error);

    if (folder < 0)
        return error->code == ERROR_NOT_FOUND ? 0 : -1;
    return machine_stop(folder, job, error);
}

int
vm_delete(struct driver *driver, UNUSED struct driver_job *job, const char *id, struct error *error)
{
    struct vm *vm = vm_of(driver);
    cleanup_fd int folder = folder_lock(vm->sandboxes, id, error);

    if (folder < 0)
        return error->code == ERROR_NOT_FOUND ? 0 : -1;

    /* The folder goes last: while it is listed, a later gateway finishes the work. */
    if (machine_kill(folder, error) < 0 || image_release(vm->images, id, error) < 0)
        return -1;
    return file_remove_tree(vm->sandboxes, id, error);
}
