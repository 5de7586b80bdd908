#include <libgen.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "certs/credential.h"
#include "gateway/backup/control.h"
#include "gateway/backup/pending.h"
#include "gateway/backup/target.h"
#include "gateway/backup/transfer.h"
#include "gateway/provider/vault.h"

#define MAX_MARK_SIZE KIB
#define MAX_TITLES_SHOWN 10
#define RETURN_TIMEOUT_MS 120000
#define RETURN_CHECK_MS 20

static int
check_mark(struct target *target, struct error *error)
{
    const char *path = arena_printf(&target->arena, "%s/" BACKUP_MARK, target->folder);
    const char *format = file_read_text(AT_FDCWD, path, MAX_MARK_SIZE, &target->arena, error);

    if (format == NULL)
        return error_wrap(error, "%s is not a finished backup", target->folder);
    if (!text_equal(format, BACKUP_FORMAT))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "%s was made by a newer release: upgrade Nacre", target->folder);
    return 0;
}

/* Without its CA the gateway would not come back. The other key may be kept elsewhere. */
static int
check_keys(struct target *target, struct error *error)
{
    const char *ca = arena_printf(&target->arena, "%s/tls/ca.pem", target->folder);
    const char *key = arena_printf(&target->arena, "%s/provider.key", target->folder);
    cleanup_credential struct credential authority = { 0 };
    struct vault vault;

    if (credential_read(&authority, ca, ca, error) < 0)
        return -1;

    int result = access(key, F_OK) < 0 ? 0 : vault_open(&vault, key, false, error);
    explicit_bzero(&vault, sizeof(vault));
    return result;
}

/* A gateway removes whatever its database does not name, and never touches another's. */
static int
check_losses(struct target *target, const struct inventory *backup, struct error *error)
{
    bool is_forced = options_has(&target->options, "force");
    struct inventory present;

    if (access(target->database, F_OK) < 0)
        return 0;
    if (inventory_read(&present, target->database, &target->arena, error) < 0)
        return is_forced ? 0 : error_wrap(error, "cannot tell what would be lost; add --force");

    struct strings lost = inventory_beyond(&present, backup, &target->arena);
    if (lost.count == 0)
        return 0;

    const char *list =
        arena_printf(&target->arena, "%s%s",
                     text_join(&target->arena, lost.items, MIN(lost.count, MAX_TITLES_SHOWN), ", "),
                     lost.count > MAX_TITLES_SHOWN ? " and more" : "");
    if (!text_equal(present.gateway_id, backup->gateway_id))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the backup is of another gateway, so first delete what this one has: %s",
                         list);
    if (!is_forced)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the backup lacks %s; add --force to delete what it lacks", list);
    return 0;
}

/* Losses are checked first, to fail early, and last, since the copying may take long. */
static int
prepare(struct target *target, struct error *error)
{
    struct arena *arena = &target->arena;
    const char *database = arena_printf(arena, "%s/" BACKUP_DATABASE, target->folder);
    const char *copy = arena_printf(arena, "%s" PENDING_SUFFIX, target->database);
    const char *place = dirname(arena_strdup(arena, target->database));
    struct inventory inventory;
    struct transfer transfer = {
        .arena = arena,
        .inventory = &inventory,
        .from = target->folder,
        .to = arena_printf(arena, "%s/" PENDING_FOLDER, target->state_folder),
        .present = target->state_folder,
    };

    if (inventory_read(&inventory, database, arena, error) < 0 ||
        check_losses(target, &inventory, error) < 0 ||
        file_make_folders(AT_FDCWD, transfer.to, 0700, error) < 0 ||
        file_make_folders(AT_FDCWD, place, 0700, error) < 0)
        return -1;

    if (sqlite_copy(database, copy, error) < 0 || transfer_keys(&transfer, error) < 0 ||
        transfer_files(&transfer, error) < 0 ||
        pending_sync(target->state_folder, target->database, error) < 0 ||
        check_losses(target, &inventory, error) < 0)
        return -1;
    return pending_commit(target->state_folder, target->database, error);
}

/* Gives -1 if the gateway is in another pid namespace. */
static int
open_peer(int connection)
{
    struct ucred peer = { 0 };

    (void)getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
    return pidfd_open(peer.pid, 0);
}

/* Its socket answers only once it serves again. There is no event for that. */
static int
await_return(const struct target *target, int process, struct error *error)
{
    int64_t deadline = clock_steady_ms() + RETURN_TIMEOUT_MS;

    while (clock_steady_ms() < deadline) {
        cleanup_fd int gateway = control_connect_to(target->state_folder, error);

        if (gateway >= 0 && !pending_exists(target->state_folder))
            return 0;
        if (poll(&(struct pollfd){ .fd = process, .events = POLLIN }, 1, RETURN_CHECK_MS) > 0)
            break;
    }
    return error_set(error, ERROR_UNAVAILABLE,
                     "the gateway has not come back: see its log. When it next starts, it will "
                     "have the backup's state");
}

static int
withdraw(const struct target *target)
{
    (void)pending_discard(target->state_folder, target->database, &(struct error){ 0 });
    return -1;
}

static int
finish(struct target *target, struct error *error)
{
    cleanup_fd int gateway = control_connect_to(target->state_folder, error);

    target->is_running = gateway >= 0;
    if (gateway < 0) {
        if (pending_finish(target->state_folder, error) == 0)
            return 0;
        if (error->code != ERROR_ABORTED)
            return -1;

        error_wrap(error, "stop the gateway, which does not answer in %s", target->state_folder);
        return withdraw(target);
    }

    cleanup_fd int process = open_peer(gateway);
    if (control_request(gateway, CONTROL_RESTART, &target->arena, error) == NULL)
        return withdraw(target);

    (void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = gateway, .events = POLLIN }, 1, -1));
    return await_return(target, process, error);
}

static int
restore(struct target *target, struct error *error)
{
    if (check_mark(target, error) < 0 || check_keys(target, error) < 0 ||
        file_make_folders(AT_FDCWD, target->state_folder, 0700, error) < 0)
        return -1;

    cleanup_fd int turn = open(target->state_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (turn < 0 || flock(turn, LOCK_EX | LOCK_NB) < 0)
        return error_errno(error, "cannot lock %s, which another restore may be using",
                           target->state_folder);

    /* One that was cut short is finished if it may have begun, and otherwise forgotten. */
    if ((pending_finish(target->state_folder, error) < 0 && error->code != ERROR_ABORTED) ||
        pending_discard(target->state_folder, target->database, error) < 0)
        return -1;

    if (prepare(target, error) < 0)
        return withdraw(target);
    if (finish(target, error) < 0)
        return -1;

    printf("Restored from %s; %s\n", text_escaped(&target->arena, target->folder),
           target->is_running ? "the gateway is serving again" : "now start the gateway");
    return EXIT_SUCCESS;
}

static int
run(const struct options *options, UNUSED struct arena *arena, struct error *error)
{
    return target_run(restore, options, error);
}

static const struct flag flags[] = {
    { "force", 0, NULL, NULL, "Delete the sandboxes and snapshots that the backup lacks" },
    TARGET_FLAGS,
    { 0 },
};

const struct subcommand restore_command = {
    .name = "restore",
    .description =
        "Puts back a backup's database and keys, and its sandboxes, snapshots and images that\n"
        "are gone. Sandboxes that still exist keep their files and go on running. A gateway\n"
        "that is running drains, and starts again by itself.\n",
    .usage = "[FLAGS] FOLDER",
    .example = "~/backups/nacre-monday",
    .flags = flags,
    .run = run,
};
