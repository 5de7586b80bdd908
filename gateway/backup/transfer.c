#include "gateway/backup/transfer.h"

#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/copy.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/image/layout.h"
#include "drivers/launch.h"
#include "drivers/local/layout.h"
#include "drivers/local/process.h"
#include "gateway/backup/control.h"

#define FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define MAX_NAMES_SIZE (64 * MIB)

/* Here a `path` is relative, and the same in the state folder and in a backup. */
static char *
below(const struct transfer *transfer, const char *folder, const char *path)
{
    return arena_printf(transfer->arena, "%s/%s", folder, path);
}

static const char *
driver_path(const struct transfer *transfer, const char *driver, const char *part, const char *name)
{
    return arena_printf(transfer->arena, "%s/%s/%s/%s", transfer->inventory->gateway_id, driver,
                        part, name);
}

static bool
has(const struct transfer *transfer, const char *folder, const char *path)
{
    struct stat status;

    return folder != NULL &&
           (lstat(below(transfer, folder, path), &status) == 0 || errno != ENOENT);
}

static bool
is_wanted(const struct transfer *transfer, const char *path)
{
    return has(transfer, transfer->from, path) && !has(transfer, transfer->to, path) &&
           !has(transfer, transfer->present, path);
}

static int
make_folder(const char *path, struct error *error)
{
    if (file_make_folders(AT_FDCWD, path, 0700, error) < 0)
        return -1;

    int folder = open(path, FOLDER);
    return folder < 0 ? error_errno(error, "cannot open %s", path) : folder;
}

/* For what the gateway itself wrote. */
static int
copy_own(const struct transfer *transfer, const char *path, struct error *error)
{
    if (!is_wanted(transfer, path))
        return 0;

    const char *parent = dirname(below(transfer, transfer->from, path));
    const char *name = basename(arena_strdup(transfer->arena, path));
    cleanup_fd int to = make_folder(dirname(below(transfer, transfer->to, path)), error);
    cleanup_fd int from = to < 0 ? -1 : open(parent, FOLDER);

    if (to >= 0 && from < 0)
        return error_errno(error, "cannot open %s", parent);
    return to < 0 || copy_entry(from, to, name, error) < 0 ? error_wrap(error, "%s", parent) : 0;
}

/* Copies the folder `tree`, or a disk, from the folder at `source` to the one at `path`. */
static int
copy_strangers(const struct transfer *transfer, const char *source, const char *tree,
               const char *path, struct error *error)
{
    struct arena *arena = transfer->arena;
    const char *launcher = file_beside_program(arena, "nacre-launcher", error);
    cleanup_fd int to =
        launcher == NULL ? -1 : make_folder(below(transfer, transfer->to, path), error);
    struct strings command = { 0 };

    if (to < 0)
        return -1;

    strings_add(&command, arena, launcher);
    strings_add(&command, arena, arena_printf(arena, "--copy=%s/%s", transfer->from, source));
    strings_add(&command, arena, arena_printf(arena, "--tree=%s", tree));
    return launch(&command, to, error);
}

/*
 * Keeps the copy only if it is whole. What the gateway has removed meanwhile is not, whatever the
 * result says, and neither is it missed.
 */
static int
settle(const struct transfer *transfer, const char *path, int result, struct error *error)
{
    bool is_gone = !has(transfer, transfer->from, path);
    struct error ignored;

    if (result < 0 || is_gone)
        (void)file_remove_tree(AT_FDCWD, below(transfer, transfer->to, path), &ignored);
    return is_gone ? 0 : result < 0 ? error_wrap(error, "its files cannot be copied") : 0;
}

static int
copy_by_snapshot(const struct transfer *transfer, const struct holding *sandbox, const char *path,
                 struct error *error)
{
    const char *request = arena_printf(transfer->arena, CONTROL_SNAPSHOT "%s", sandbox->id);
    cleanup_fd int gateway = control_connect_to(transfer->from, error);
    const char *id = gateway < 0 ? NULL : control_request(gateway, request, transfer->arena, error);

    if (id == NULL)
        return -1;
    return copy_strangers(transfer, driver_path(transfer, sandbox->driver, LOCAL_SNAPSHOTS, id),
                          LOCAL_FILES, path, error);
}

/* The folder's lock keeps a stopped sandbox from starting, but the gateway needs it to freeze. */
static int
copy_sandbox(struct transfer *transfer, const struct holding *sandbox, const char *path,
             struct error *error)
{
    cleanup_fd int folder = open(below(transfer, transfer->from, path), FOLDER);
    cleanup_fd int process = -1;
    struct error refusal;

    if (folder < 0 || flock(folder, LOCK_EX) < 0)
        return error_errno(error, "cannot open its folder");

    int state = process_find(folder, &process, error);
    if (state != PROCESS_RUNNING)
        return state < 0 ? -1 : copy_strangers(transfer, path, LOCAL_FILES, path, error);

    close_fd(&folder);
    if (copy_by_snapshot(transfer, sandbox, path, &refusal) == 0)
        return 0;
    if (file_remove_tree(AT_FDCWD, below(transfer, transfer->to, path), error) < 0 ||
        copy_strangers(transfer, path, LOCAL_FILES, path, error) < 0)
        return -1;

    log_warn("%s: its files were copied while it ran, and may not agree with each other: %s",
             sandbox->title, refusal.message);
    transfer->flaws++;
    return 0;
}

static int
copy_holding(struct transfer *transfer, const struct holding *item, struct error *error)
{
    bool is_embedded = text_equal(item->driver, "local") || text_equal(item->driver, "vm");
    const char *part = item->is_snapshot ? LOCAL_SNAPSHOTS : LOCAL_SANDBOXES;
    const char *path = driver_path(transfer, item->driver, part, item->id);
    int result = 0;

    /* An engine has the files, and the state folder only what its image said. */
    if (!is_embedded && !item->is_snapshot)
        return copy_own(transfer, driver_path(transfer, item->driver, item->id, "image.json"),
                        error);
    if (!is_wanted(transfer, path))
        return 0;

    if (!is_embedded)
        result = copy_own(transfer, path, error);
    else if (item->is_snapshot)
        result = copy_strangers(transfer, path, LOCAL_FILES, path, error);
    else
        result = copy_sandbox(transfer, item, path, error);

    if (settle(transfer, path, result, error) < 0)
        return -1;
    return copy_own(transfer,
                    driver_path(transfer, "local", LOCAL_IMAGES "/" IMAGES_HOLDS, item->id), error);
}

static int
copy_image(const struct transfer *transfer, const char *path, struct error *error)
{
    if (!is_wanted(transfer, path))
        return 0;

    int result = copy_strangers(transfer, path, IMAGES_ROOT, path, error);
    if (result == 0)
        result = copy_own(transfer, below(transfer, path, IMAGES_DESCRIPTION), error);
    return settle(transfer, path, result, error) < 0 ? error_wrap(error, "image %s", path) : 0;
}

static int
copy_images(const struct transfer *transfer, struct error *error)
{
    const char *path = driver_path(transfer, "local", LOCAL_IMAGES, IMAGES_UNPACKED);
    struct strings images = { 0 };

    if (has(transfer, transfer->from, path) &&
        file_list(AT_FDCWD, below(transfer, transfer->from, path), transfer->arena, &images,
                  error) < 0)
        return -1;

    for (size_t i = 0; i < images.count; i++) {
        if (copy_image(transfer, below(transfer, path, images.items[i]), error) < 0)
            return -1;
    }
    return 0;
}

static const char *
read_names(const struct transfer *transfer, const char *folder, const char *path)
{
    struct error ignored;
    const char *text = file_read_text(AT_FDCWD, below(transfer, folder, path), MAX_NAMES_SIZE,
                                      transfer->arena, &ignored);

    return text == NULL ? "" : text;
}

/* Every name must have its image, so it goes round again if they have changed meanwhile. */
static int
copy_cache(const struct transfer *transfer, struct error *error)
{
    const char *names = driver_path(transfer, "local", LOCAL_IMAGES, IMAGES_NAMES);
    struct transfer always = *transfer;

    always.present = NULL;
    do {
        if (file_remove_tree(AT_FDCWD, below(transfer, transfer->to, names), error) < 0 ||
            copy_own(&always, names, error) < 0 || copy_images(transfer, error) < 0)
            return -1;
    } while (transfer->present == NULL && !text_equal(read_names(transfer, transfer->from, names),
                                                      read_names(transfer, transfer->to, names)));
    return 0;
}

int
transfer_keys(struct transfer *transfer, struct error *error)
{
    static const char *const keys[] = { BACKUP_KEYS };
    struct transfer always = *transfer;

    always.present = NULL;
    for (size_t i = 0; i < COUNT(keys); i++) {
        if (copy_own(&always, keys[i], error) < 0)
            return -1;
    }

    /* Pods go on dialling the port that they were made with. */
    return copy_own(transfer, driver_path(transfer, "kubernetes", ".", "link-port"), error);
}

int
transfer_files(struct transfer *transfer, struct error *error)
{
    for (size_t i = 0; i < transfer->inventory->count; i++) {
        const struct holding *item = &transfer->inventory->items[i];

        if (copy_holding(transfer, item, error) == 0)
            continue;
        if (transfer->present != NULL)
            return error_wrap(error, "%s", item->title);

        /* No sandbox may keep the others from being backed up. */
        log_warn("%s: %s", item->title, error->message);
        transfer->flaws++;
    }
    return copy_cache(transfer, error);
}
