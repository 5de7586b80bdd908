#include "cli/forward/record.h"

#include <signal.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/random.h"
#include "config/folders.h"

#define MAX_SIZE (16 * KIB)
#define STOP_TIMEOUT_MS 10000

static const char *
open_folder(struct arena *arena, struct error *error)
{
    const char *state = folders_state(arena, error);
    const char *folder = state == NULL ? NULL : arena_printf(arena, "%s/forwards", state);

    return folder == NULL || file_make_folders(AT_FDCWD, folder, 0700, error) < 0 ? NULL : folder;
}

int
record_add(struct context *context, const struct forward *forward, struct error *error)
{
    struct arena *arena = &context->arena;
    const char *folder = open_folder(arena, error);
    char name[RANDOM_UUID_SIZE];

    if (folder == NULL)
        return -1;

    json_auto_t *record =
        json_pack("{ss ss ss ss si si}", "gateway", context->gateway.name, "workspace",
                  context_workspace(context), "sandbox", forward->target.sandbox, "address",
                  forward->address, "port", forward->port, "target_port", forward->target.port);

    /* It gets a name that is listed only once it is whole and locked. */
    random_uuid(name);
    const char *draft = arena_printf(arena, "%s/.%s", folder, name);
    cleanup_fd int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0 ||
        json_dumpfd(record, fd, 0) < 0 ||
        rename(draft, arena_printf(arena, "%s/%s", folder, name)) < 0) {
        error_errno(error, "cannot record the forward in %s", folder);
        unlink(draft);
        return -1;
    }

    (void)take_fd(&fd);
    return 0;
}

/* 0 if there is none, or none in our pid namespace. */
static pid_t
holder_of(const char *path)
{
    cleanup_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = { .l_type = F_WRLCK };

    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0)
        return 0;
    if (lock.l_type != F_UNLCK)
        return MAX(lock.l_pid, 0);

    unlink(path);
    return 0;
}

static struct forward_record *
read_record(struct arena *arena, const char *path)
{
    struct forward_record *record = arena_new(arena, struct forward_record);
    struct error ignored;

    *record = (struct forward_record){ .path = path, .pid = holder_of(path) };
    const char *text =
        record->pid == 0 ? NULL : file_read_text(AT_FDCWD, path, MAX_SIZE, arena, &ignored);
    json_auto_t *fields = json_loads(text, 0, NULL);
    if (json_unpack(fields, "{ss ss ss ss si si}", "gateway", &record->gateway, "workspace",
                    &record->workspace, "sandbox", &record->sandbox, "address", &record->address,
                    "port", &record->port, "target_port", &record->target_port) < 0)
        return NULL;

    record->gateway = arena_strdup(arena, record->gateway);
    record->workspace = arena_strdup(arena, record->workspace);
    record->sandbox = arena_strdup(arena, record->sandbox);
    record->address = arena_strdup(arena, record->address);
    return record;
}

int
record_list(struct context *context, struct forward_record **first, struct error *error)
{
    struct arena *arena = &context->arena;
    const char *folder = open_folder(arena, error);
    struct strings names = { 0 };

    if (folder == NULL || file_list(AT_FDCWD, folder, arena, &names, error) < 0)
        return -1;

    *first = NULL;
    for (size_t i = 0; i < names.count; i++) {
        const char *path = arena_printf(arena, "%s/%s", folder, names.items[i]);
        struct forward_record *record = names.items[i][0] == '.' ? NULL : read_record(arena, path);
        struct forward_record **place = first;

        if (record == NULL)
            continue;
        while (*place != NULL && (*place)->port < record->port)
            place = &(*place)->next;
        record->next = *place;
        *place = record;
    }
    return 0;
}

int
record_stop(const struct forward_record *record, struct error *error)
{
    cleanup_fd int process = pidfd_open(record->pid, 0);

    /* If it holds the lock still, the number had not passed to another process. */
    if (holder_of(record->path) != record->pid)
        return 0;

    if (process < 0 || pidfd_send_signal(process, SIGTERM, NULL, 0) < 0)
        return error_errno(error, "cannot stop process %d", record->pid);
    if (poll(&(struct pollfd){ process, POLLIN, 0 }, 1, STOP_TIMEOUT_MS) <= 0)
        return error_set(error, ERROR_DEADLINE_EXCEEDED, "process %d does not end", record->pid);

    unlink(record->path);
    return 0;
}
