#include "drivers/local/mirror.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define DRAFT ".draft"
#define MAX_FILE_SIZE (16 * MIB)

static int
replace_with_draft(int tree, const char *path, struct error *error)
{
    if (renameat(tree, DRAFT, tree, path) == 0)
        return 0;
    if (errno == EISDIR && file_remove_tree(tree, path, error) == 0 &&
        renameat(tree, DRAFT, tree, path) == 0)
        return 0;
    return error_errno(error, "cannot write %s", path);
}

int
mirror_folder(int tree, const char *path, struct error *error)
{
    struct stat status;

    if (fstatat(tree, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode))
        (void)unlinkat(tree, path, 0);

    if ((mkdirat(tree, path, 0755) < 0 && errno != EEXIST) || fchmodat(tree, path, 0755, 0) < 0)
        return error_errno(error, "cannot make the folder %s", path);
    return 0;
}

int
mirror_link(int tree, const char *path, const char *target, struct error *error)
{
    char present[PATH_MAX] = "";

    if (readlinkat(tree, path, present, sizeof(present) - 1) > 0 && text_equal(present, target))
        return 0;
    if (symlinkat(target, tree, path) == 0)
        return 0;

    (void)unlinkat(tree, DRAFT, 0);
    if (symlinkat(target, tree, DRAFT) < 0)
        return error_errno(error, "cannot make the link %s", path);
    return replace_with_draft(tree, path, error);
}

static bool
holds(int tree, const char *path, const void *data, size_t size)
{
    cleanup_buffer struct buffer present = { 0 };
    struct stat status;
    struct error ignored;

    return fstatat(tree, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
           file_read(tree, path, size, &present, &ignored) == 0 && present.size == size &&
           memcmp(buffer_text(&present), data, size) == 0;
}

static int
mirror_bytes(int tree, const char *path, const void *data, size_t size, struct error *error)
{
    if (holds(tree, path, data, size))
        return 0;

    (void)unlinkat(tree, DRAFT, 0);
    cleanup_fd int fd = openat(tree, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0 || file_write_all(fd, data, size) < 0)
        return error_errno(error, "cannot write %s", path);
    return replace_with_draft(tree, path, error);
}

int
mirror_text(int tree, const char *path, const char *text, struct error *error)
{
    return mirror_bytes(tree, path, text, strlen(text), error);
}

static bool
is_public(const char *source, const struct stat *status, const struct strings *excluded)
{
    if (strings_contain(excluded, source))
        return false;

    if (S_ISDIR(status->st_mode))
        return (status->st_mode & S_IROTH) && (status->st_mode & S_IXOTH);
    if (S_ISREG(status->st_mode))
        return (status->st_mode & S_IROTH) && (size_t)status->st_size <= MAX_FILE_SIZE;
    return S_ISLNK(status->st_mode);
}

/* The names in the copy come first, so that those which the source has lost are removed. */
static int
copy_folder(int tree, const char *path, const char *source, const struct strings *excluded,
            struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings names = { 0 };

    if (mirror_folder(tree, path, error) < 0 || file_list(tree, path, &arena, &names, error) < 0)
        return -1;

    size_t n_copied = names.count;
    if (file_list(AT_FDCWD, source, &arena, &names, error) < 0)
        return -1;

    for (size_t i = 0; i < names.count; i++) {
        const char *to = arena_printf(&arena, "%s/%s", path, names.items[i]);
        const char *from = arena_printf(&arena, "%s/%s", source, names.items[i]);

        if (i < n_copied && faccessat(AT_FDCWD, from, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        if (mirror_copy(tree, to, from, excluded, error) < 0)
            return -1;
    }
    return 0;
}

int
mirror_copy(int tree, const char *path, const char *source, const struct strings *excluded,
            struct error *error)
{
    struct stat status;

    if (lstat(source, &status) < 0 || !is_public(source, &status, excluded))
        return file_remove_tree(tree, path, error);

    if (S_ISDIR(status.st_mode))
        return copy_folder(tree, path, source, excluded, error);

    if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX] = "";

        if (readlink(source, target, sizeof(target) - 1) < 0)
            return error_errno(error, "cannot read the link %s", source);
        return mirror_link(tree, path, target, error);
    }

    cleanup_buffer struct buffer contents = { 0 };
    if (file_read(AT_FDCWD, source, MAX_FILE_SIZE, &contents, error) < 0)
        return -1;
    return mirror_bytes(tree, path, buffer_text(&contents), contents.size, error);
}
