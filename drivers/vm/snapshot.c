#include "drivers/vm/snapshot.h"

#include "drivers/local/folder.h"
#include "drivers/local/process.h"
#include "drivers/vm/control.h"
#include "drivers/vm/state.h"

/* The guest first writes out all that it has cached. */
#define FREEZE_TIMEOUT_MS 300000

/* The guest thaws its disk when the port is closed, so a killed gateway leaves none frozen. */
static int
copy_running(const struct vm *vm, struct driver_job *job, const char *id, int folder,
             const struct driver_snapshot *snapshot, struct error *error)
{
    const struct driver_snapshot unsynced = { .id = snapshot->id };
    cleanup_fd int port = control_connect(folder, error);

    if (port < 0 || control_ask(port, job, CONTROL_FREEZE, FREEZE_TIMEOUT_MS, error) < 0)
        return error_wrap(error, "cannot freeze the guest's disk");
    if (shelf_put(&vm->shelf, job, id, folder, &unsynced, error) < 0)
        return -1;
    if (control_ask(port, job, CONTROL_THAW, FREEZE_TIMEOUT_MS, error) < 0)
        return error_wrap(error, "the guest's disk did not stay frozen");
    if (!snapshot->is_lasting)
        return 0;

    job->progress(job, DRIVER_COPIED, "Writing the snapshot to disk");
    return syncfs(folder) < 0 ? error_errno(error, "cannot write the snapshot to disk") : 0;
}

int
vm_snapshot(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
            const struct driver_snapshot *snapshot, struct error *error)
{
    const struct vm *vm = vm_of(driver);
    cleanup_fd int folder = folder_lock(vm->sandboxes, sandbox->id, error);
    cleanup_fd int pidfd = -1;
    int state = folder < 0 ? -1 : process_find(folder, &pidfd, error);

    if (state < 0)
        return -1;
    if (state == PROCESS_RUNNING)
        return copy_running(vm, job, sandbox->id, folder, snapshot, error);
    return shelf_put(&vm->shelf, job, sandbox->id, folder, snapshot, error);
}

int
vm_delete_snapshot(struct driver *driver, struct driver_job *job, const char *id,
                   struct error *error)
{
    return shelf_remove(&vm_of(driver)->shelf, job, id, error);
}

int
vm_list_snapshots(struct driver *driver, struct driver_job *job, struct strings *ids,
                  struct error *error)
{
    return shelf_list(&vm_of(driver)->shelf, job, ids, error);
}
