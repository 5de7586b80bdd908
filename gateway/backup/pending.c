#include "gateway/backup/pending.h"

#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/image/layout.h"
#include "drivers/image/names.h"
#include "drivers/local/layout.h"
#include "gateway/backup/transfer.h"

/* Has the database's path. */
#define COMMITTED "committed"
#define COMMITTED_PATH "%s/" PENDING_FOLDER "/" COMMITTED

/* What that file becomes when all is in place, until a gateway has taken note. */
#define FINISHED_PATH "%s/restored"

#define NAMES_PATH "%s/%s/local/" LOCAL_IMAGES "/" IMAGES_NAMES

static bool
exists(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static int
sync_disk_of(const char *path, struct error *error)
{
    cleanup_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 || syncfs(fd) < 0 ? error_errno(error, "cannot write %s to disk", path) : 0;
}

int
pending_sync(const char *state_folder, const char *database, struct error *error)
{
    cleanup_free char *restored = xasprintf("%s" PENDING_SUFFIX, database);

    return sync_disk_of(restored, error) < 0 ? -1 : sync_disk_of(state_folder, error);
}

int
pending_commit(const char *state_folder, const char *database, struct error *error)
{
    cleanup_free char *committed = xasprintf(COMMITTED_PATH, state_folder);

    return file_replace(committed, database, strlen(database), 0600, error);
}

bool
pending_exists(const char *state_folder)
{
    cleanup_free char *committed = xasprintf(COMMITTED_PATH, state_folder);

    return exists(committed);
}

/* What is not there has been moved by an earlier try, or never was. */
static int
move(const char *from, const char *to, struct error *error)
{
    if (!exists(from))
        return 0;
    if (file_remove_tree(AT_FDCWD, to, error) < 0)
        return -1;
    return rename(from, to) < 0 ? error_errno(error, "cannot move %s to %s", from, to) : 0;
}

static int
replace(const char *path, const char *restored, struct error *error)
{
    cleanup_free char *replaced = xasprintf("%s" REPLACED_SUFFIX, path);

    if (!exists(restored))
        return 0;
    return move(path, replaced, error) < 0 ? -1 : move(restored, path, error);
}

/* A write-ahead log must never meet another database than its own. */
static int
replace_database(const char *path, struct arena *arena, struct error *error)
{
    const char *restored = arena_printf(arena, "%s" PENDING_SUFFIX, path);
    const char *replaced = arena_printf(arena, "%s" REPLACED_SUFFIX, path);
    const char *replaced_log = arena_printf(arena, "%s-wal", replaced);

    if (!exists(restored))
        return 0;
    if ((exists(path) && file_remove_tree(AT_FDCWD, replaced_log, error) < 0) ||
        move(path, replaced, error) < 0 ||
        move(arena_printf(arena, "%s-wal", path), replaced_log, error) < 0 ||
        file_remove_tree(AT_FDCWD, arena_printf(arena, "%s-shm", path), error) < 0)
        return -1;
    return move(restored, path, error);
}

/* Moves what `to` lacks. A sandbox's folder that it has is not in `from`, so this is not deep. */
static int
merge(const char *from, const char *to, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };
    struct stat status;

    if (!exists(to))
        return move(from, to, error);
    if (lstat(from, &status) == 0 && S_ISDIR(status.st_mode) &&
        file_list(AT_FDCWD, from, &arena, &names, error) < 0)
        return -1;

    for (size_t i = 0; i < names.count; i++) {
        if (!text_equal(names.items[i], COMMITTED) &&
            merge(arena_printf(&arena, "%s/%s", from, names.items[i]),
                  arena_printf(&arena, "%s/%s", to, names.items[i]), error) < 0)
            return -1;
    }
    return 0;
}

/* A gateway removes an image that has no name. That is no reason to keep it from starting. */
static void
merge_image_names(const char *from, const char *to)
{
    CLEANUP(names_close) struct names restored = { 0 };
    CLEANUP(names_close) struct names present = { 0 };
    struct error error;

    if (exists(from) && exists(to) &&
        (names_open(&restored, from, &error) < 0 || names_open(&present, to, &error) < 0 ||
         names_adopt(&present, &restored, &error) < 0))
        log_warn("cannot restore the names of images: %s", error.message);
}

static int
merge_files(const char *folder, const char *state_folder, struct arena *arena, struct error *error)
{
    struct strings gateways = { 0 };

    if (file_list(AT_FDCWD, folder, arena, &gateways, error) < 0)
        return -1;

    for (size_t i = 0; i < gateways.count; i++)
        merge_image_names(arena_printf(arena, NAMES_PATH, folder, gateways.items[i]),
                          arena_printf(arena, NAMES_PATH, state_folder, gateways.items[i]));
    return merge(folder, state_folder, error);
}

static int
put_in_place(const char *state_folder, const char *folder, const char *database,
             struct arena *arena, struct error *error)
{
    static const char *const keys[] = { BACKUP_KEYS };

    for (size_t i = 0; i < COUNT(keys); i++) {
        if (replace(arena_printf(arena, "%s/%s", state_folder, keys[i]),
                    arena_printf(arena, "%s/%s", folder, keys[i]), error) < 0)
            return -1;
    }
    if (merge_files(folder, state_folder, arena, error) < 0 ||
        replace_database(database, arena, error) < 0 || sync_disk_of(database, error) < 0 ||
        sync_disk_of(state_folder, error) < 0)
        return -1;

    if (move(arena_printf(arena, COMMITTED_PATH, state_folder),
             arena_printf(arena, FINISHED_PATH, state_folder), error) < 0)
        return -1;
    return file_remove_tree(AT_FDCWD, folder, error);
}

int
pending_finish(const char *state_folder, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *folder = arena_printf(&arena, "%s/" PENDING_FOLDER, state_folder);

    if (!pending_exists(state_folder))
        return 0;

    /* A gateway that starts meanwhile waits here, and then finds nothing left to do. */
    cleanup_fd int turn = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (turn < 0 || flock(turn, LOCK_EX) < 0)
        return errno == ENOENT ? 0 : error_errno(error, "cannot lock %s", folder);

    const char *database = file_read_text(turn, COMMITTED, PATH_MAX, &arena, error);
    if (database == NULL)
        return error->number == ENOENT ? 0 : -1;

    cleanup_fd int old = open(database, O_RDONLY | O_CLOEXEC);
    if (old >= 0 && flock(old, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, ERROR_ABORTED, "another gateway is using %s", database);
    if (put_in_place(state_folder, folder, database, &arena, error) < 0)
        return error_wrap(error, "cannot finish the restore");
    return 0;
}

bool
pending_take_news(const char *state_folder)
{
    cleanup_free char *finished = xasprintf(FINISHED_PATH, state_folder);

    return unlink(finished) == 0;
}

int
pending_discard(const char *state_folder, const char *database, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *folder = arena_printf(&arena, "%s/" PENDING_FOLDER, state_folder);
    const char *paths[] = {
        arena_printf(&arena, COMMITTED_PATH, state_folder),
        folder,
        arena_printf(&arena, "%s" PENDING_SUFFIX, database),
    };

    /* A gateway that has just started may be finishing it, and must not be left with half. */
    cleanup_fd int turn = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (turn >= 0 && flock(turn, LOCK_EX) < 0)
        return error_errno(error, "cannot lock %s", folder);

    for (size_t i = 0; i < COUNT(paths); i++) {
        if (file_remove_tree(AT_FDCWD, paths[i], error) < 0)
            return -1;
    }
    return 0;
}
