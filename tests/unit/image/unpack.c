#include "drivers/image/unpack.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/image/tar.h"
#include "tests/unit/unit.h"

#define LONG_NAME_SIZE 200

static struct arena arena;
static struct error error;

static struct unpacking
new_target(const char *name)
{
    const char *path = arena_printf(&arena, "%s/%s", unit_folder(), name);

    CU_ASSERT(file_make_folders(AT_FDCWD, path, 0700, &error) == 0);
    return (struct unpacking){ open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), geteuid(), getegid(),
                               .cancelled = NULL };
}

/* Entries have spaces between them, and each is a FILE, a FOLDER/ or a LINK=TARGET. */
static int
add_layer(struct unpacking *target, const char *entries)
{
    struct strings list = text_split(&arena, entries, ' ');
    cleanup_fd int fd = memfd_create("layer", MFD_CLOEXEC);
    cleanup_buffer struct buffer tar = { 0 };

    for (size_t i = 0; i < list.count; i++) {
        char *link = arena_strdup(&arena, list.items[i]);
        const char *path = strsep(&link, "=");
        mode_t mode = link != NULL                ? S_IFLNK
                      : text_ends_with(path, "/") ? S_IFDIR
                                                  : S_IFREG | 06755;

        tar_append_header(&tar, path, &(struct stat){ .st_mode = mode, .st_mtime = 1234 },
                          link != NULL ? link : "");
    }

    CU_ASSERT(file_write_all(fd, tar.data, tar.size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    return unpack(target, fd, NULL, &error);
}

static bool
has(const struct unpacking *target, const char *path)
{
    return faccessat(target->root, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

TEST(a_layer_changes_only_what_it_should)
{
    static const struct {
        const char *lower, *upper, *present, *absent;
    } cases[] = {
        { "a/b/old", "a/b/new a/.wh..wh..opq", "a/b/new", "a/b/old" },
        { "a/b/old", "a/.wh..wh..opq a/b/new", "a/b/new", "a/b/old" },
        { "a/old", "a/new .wh.a", "a/new", "a/old" },
        { "a/b/c", "a/ a/.wh.b", "a", "a/b" },
        { "a/b link=a", ".wh.link", "a/b", "link" },
        { "usr/lib/old lib=/usr/lib", "lib/new usr/lib/.wh..wh..opq", "usr/lib/new", "lib/old" },
        { "a/b lib=usr/lib", "lib/c/d .wh.absent", "usr/lib/c/d", ".wh.absent" },
        { "a/b", "a", "a", "a/b" },
        { "b/ a=b", "a/ a/c", "a/c", "b/c" },
        { "a=b", "/a ./ ./c", "c", "b" },
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct unpacking target = new_target(arena_printf(&arena, "%zu", i));

        CU_ASSERT(add_layer(&target, cases[i].lower) == 0);
        CU_ASSERT(add_layer(&target, cases[i].upper) == 0);
        ASSERT_TEXT(
            has(&target, cases[i].present) && !has(&target, cases[i].absent) ? "" : cases[i].upper,
            "");
        close(target.root);
    }
    arena_free(&arena);
}

TEST(long_names_times_and_modes_are_kept_but_not_set_id_bits)
{
    struct unpacking target = new_target("root");
    char *name = memset(arena_alloc(&arena, LONG_NAME_SIZE + 1, 1), 'n', LONG_NAME_SIZE);
    struct stat status;

    CU_ASSERT(add_layer(&target, arena_printf(&arena, "%s closed/ link=%s", name, name)) == 0);
    CU_ASSERT_FATAL(fstatat(target.root, "link", &status, 0) == 0);
    CU_ASSERT(status.st_mode == (S_IFREG | 0755) && status.st_mtime == 1234);
    CU_ASSERT(fstatat(target.root, "closed", &status, 0) == 0 &&
              status.st_mode == (S_IFDIR | 0700));

    close(target.root);
    arena_free(&arena);
}

static const char *
random_entry(const char *outside)
{
    static const char *const names[] = { "a", "b", "guard", ".wh.a", ".wh.guard", ".wh..wh..opq" };
    const char *const endings[] = {
        "", "/", "=..", "=../guard", "=a", "=b/..", arena_printf(&arena, "=%s", outside),
    };
    const char *folder = "";

    while (unit_random(2) == 0)
        folder = arena_printf(&arena, "%s%s/", folder, names[unit_random(2)]);
    return arena_printf(&arena, "%s%s%s", folder, names[unit_random(COUNT(names))],
                        endings[unit_random(COUNT(endings))]);
}

TEST(no_sequence_of_layers_changes_anything_outside_the_root)
{
    const char *outside = unit_folder();
    const char *guard = arena_printf(&arena, "%s/guard", outside);
    struct stat before, after;

    CU_ASSERT_FATAL(file_replace(guard, "kept", 4, 0600, &error) == 0 && stat(guard, &before) == 0);
    for (int round = 0; round < 100; round++) {
        struct unpacking target = new_target("root");
        struct strings names = { 0 };

        for (int layer = 0; layer < 8; layer++)
            (void)add_layer(&target, arena_printf(&arena, "%s %s", random_entry(outside),
                                                  random_entry(outside)));

        CU_ASSERT(file_list(AT_FDCWD, outside, &arena, &names, &error) == 0 && names.count == 2);
        CU_ASSERT(stat(guard, &after) == 0 && after.st_size == 4 &&
                  after.st_mode == before.st_mode && after.st_mtime == before.st_mtime);
        CU_ASSERT(file_remove_tree(AT_FDCWD, arena_printf(&arena, "%s/root", outside), &error) ==
                  0);
        close(target.root);
    }
    arena_free(&arena);
}
