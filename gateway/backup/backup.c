#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "drivers/local/layout.h"
#include "gateway/backup/target.h"
#include "gateway/backup/transfer.h"

#define EXIT_FLAWED 3

/* An ordinary user's sandboxes run as that user, so no mode keeps them from a backup's keys. */
static int
check_place(struct target *target, struct error *error)
{
    static const char *const visible[] = { LOCAL_SYSTEM_FOLDERS };
    const char *parent = dirname(arena_strdup(&target->arena, target->folder));
    cleanup_free char *state = realpath(target->state_folder, NULL);
    cleanup_free char *real = realpath(parent, NULL);

    if (real == NULL)
        return error_errno(error, "cannot make a folder in %s", parent);
    if (faccessat(AT_FDCWD, target->folder, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return error_set(error, ERROR_ALREADY_EXISTS, "%s exists already: name a new folder",
                         target->folder);
    if (state != NULL && path_is_within(real, state))
        return error_set(error, ERROR_INVALID_ARGUMENT, "%s is in the state folder itself",
                         target->folder);

    for (size_t i = 0; geteuid() != 0 && i < COUNT(visible); i++) {
        if (path_is_within(real, visible[i]))
            return error_set(error, ERROR_INVALID_ARGUMENT,
                             "sandboxes can read %s, and a backup has the gateway's keys",
                             visible[i]);
    }
    return 0;
}

/* The database comes first: then whatever it names has its key and its files already. */
static int
fill(struct target *target, const char *draft, size_t *flaws, struct error *error)
{
    struct arena *arena = &target->arena;
    const char *database = arena_printf(arena, "%s/" BACKUP_DATABASE, draft);
    struct inventory inventory;
    struct transfer transfer = {
        .arena = arena, .inventory = &inventory, .from = target->state_folder, .to = draft
    };

    if (sqlite_copy(target->database, database, error) < 0 ||
        inventory_read(&inventory, database, arena, error) < 0 ||
        transfer_keys(&transfer, error) < 0)
        return -1;
    if (!options_has(&target->options, "no-files") && transfer_files(&transfer, error) < 0)
        return -1;

    *flaws = transfer.flaws;
    return 0;
}

static int
seal(struct target *target, const char *draft, struct error *error)
{
    cleanup_fd int folder = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || syncfs(folder) < 0)
        return error_errno(error, "cannot write %s to disk", draft);
    if (file_replace(arena_printf(&target->arena, "%s/" BACKUP_MARK, draft), BACKUP_FORMAT,
                     strlen(BACKUP_FORMAT), 0600, error) < 0)
        return -1;
    if (rename(draft, target->folder) < 0 || syncfs(folder) < 0)
        return error_errno(error, "cannot make %s", target->folder);
    return 0;
}

static int
back_up(struct target *target, struct error *error)
{
    char *draft = arena_printf(&target->arena, "%s.unfinished-XXXXXX", target->folder);
    size_t flaws = 0;

    if (access(target->database, F_OK) < 0)
        return error_errno(error,
                           "give this the gateway's XDG_STATE_HOME (/var/lib for the system's "
                           "unit) and its --db-url: cannot read %s",
                           target->database);
    if (check_place(target, error) < 0)
        return -1;
    if (mkdtemp(draft) == NULL)
        return error_errno(error, "cannot make %s", target->folder);

    if (fill(target, draft, &flaws, error) < 0 || seal(target, draft, error) < 0) {
        (void)file_remove_tree(AT_FDCWD, draft, &(struct error){ 0 });
        return -1;
    }

    printf("Backed up to %s%s\n", text_escaped(&target->arena, target->folder),
           flaws > 0 ? ", but see the warnings" : "");
    return flaws > 0 ? EXIT_FLAWED : EXIT_SUCCESS;
}

static int
run(const struct options *options, UNUSED struct arena *arena, struct error *error)
{
    return target_run(back_up, options, error);
}

static const struct flag flags[] = {
    { "no-files", 0, NULL, NULL, "Leave out images and the files of sandboxes and snapshots" },
    TARGET_FLAGS,
    { 0 },
};

const struct subcommand backup_command = {
    .name = "backup",
    .description =
        "Copies the gateway's database, keys, images, sandboxes and snapshots to a new "
        "folder.\n"
        "The gateway may be running. The status is 3 if a sandbox's files were not all kept.\n",
    .usage = "[FLAGS] FOLDER",
    .example = "~/backups/nacre-monday",
    .flags = flags,
    .run = run,
};
