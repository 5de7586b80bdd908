#include "drivers/image/whiteout.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define PREFIX ".wh."
#define OPAQUE PREFIX PREFIX ".opq"
#define KEY_SIZE (32 + NAME_MAX)

/* In place of a name: nothing of a lower layer is left in the folder. */
#define CLEARED ""

void
whiteouts_free(struct whiteouts *whiteouts)
{
    table_free(&whiteouts->marks, NULL);
}

bool
whiteout_is_named(const char *name)
{
    return text_after(name, PREFIX) != NULL;
}

/* A folder is known by its inode, since links give it many paths. */
static int
make_key(int folder, const char *name, char key[KEY_SIZE], struct error *error)
{
    struct stat status;

    if (fstat(folder, &status) < 0)
        return error_errno(error, "cannot examine a folder");
    (void)snprintf(key, KEY_SIZE, "%jx/%s", (uintmax_t)status.st_ino, name);
    return 0;
}

int
whiteouts_spare(struct whiteouts *whiteouts, int folder, const char *name, struct error *error)
{
    char key[KEY_SIZE];

    if (make_key(folder, name, key, error) < 0)
        return -1;
    table_put(&whiteouts->marks, key, whiteouts);
    return 0;
}

/* NOLINTBEGIN(misc-no-recursion): WHITEOUT_MAX_DEPTH bounds it. */
static int remove_lower(struct whiteouts *, int folder, const char *name, int depth,
                        struct error *);

static int
clear_folder(struct whiteouts *whiteouts, int folder, int depth, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };
    char key[KEY_SIZE];

    if (depth > WHITEOUT_MAX_DEPTH)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "it hides folders nested over the limit of %d", WHITEOUT_MAX_DEPTH);
    if (make_key(folder, CLEARED, key, error) < 0)
        return -1;
    if (table_put(&whiteouts->marks, key, whiteouts) != NULL)
        return 0;

    if (file_list(folder, ".", &arena, &names, error) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        if (remove_lower(whiteouts, folder, names.items[i], depth, error) < 0)
            return -1;
    }
    return 0;
}

static int
remove_lower(struct whiteouts *whiteouts, int folder, const char *name, int depth,
             struct error *error)
{
    cleanup_fd int child = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char key[KEY_SIZE];

    if (child >= 0 && clear_folder(whiteouts, child, depth + 1, error) < 0)
        return -1;
    if (make_key(folder, name, key, error) < 0)
        return -1;
    if (table_get(&whiteouts->marks, key) != NULL)
        return 0;

    /* A folder that is not empty by now holds entries of this layer. */
    if (unlinkat(folder, name, child >= 0 ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT &&
        errno != ENOTEMPTY)
        return error_errno(error, "cannot remove %s", name);
    return 0;
}
/* NOLINTEND(misc-no-recursion) */

int
whiteouts_apply(struct whiteouts *whiteouts, int folder, const char *name, struct error *error)
{
    const char *hidden = name + strlen(PREFIX);

    if (text_equal(name, OPAQUE))
        return clear_folder(whiteouts, folder, 0, error);
    if (text_empty(hidden) || text_equal(hidden, ".") || text_equal(hidden, ".."))
        return error_set(error, ERROR_FAILED_PRECONDITION, "the whiteout names no file");
    return remove_lower(whiteouts, folder, hidden, 0, error);
}
