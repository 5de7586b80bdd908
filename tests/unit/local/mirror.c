#include "drivers/local/mirror.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "tests/unit/local/tree.h"
#include "tests/unit/unit.h"

static void
copy(const char *excluded_path)
{
    cleanup_fd int tree = open(unit_folder(), O_PATH | O_CLOEXEC);
    struct strings excluded = { 0 };
    struct error error;

    strings_add(&excluded, &test_arena, tree_path(excluded_path));
    CU_ASSERT(mirror_copy(tree, "to", tree_path("from"), &excluded, &error) == 0);
}

static struct stat
status_of(const char *path)
{
    struct stat status = { 0 };

    CU_ASSERT(lstat(tree_path(path), &status) == 0);
    return status;
}

TEST(only_what_everyone_may_read_is_copied)
{
    tree_write("from/public", "1");
    tree_write("from/password", "2");
    tree_write("from/closed/file", "3");
    tree_write("from/key", "4");
    chmod(tree_path("from/password"), 0640);
    chmod(tree_path("from/closed"), 0750);

    copy("from/key");
    ASSERT_TEXT(tree_read("to/public"), "1");
    ASSERT_TEXT(tree_read("to/password"), "(missing)");
    ASSERT_TEXT(tree_read("to/closed/file"), "(missing)");
    ASSERT_TEXT(tree_read("to/key"), "(missing)");
}

TEST(a_second_copy_follows_the_changes_and_leaves_the_rest)
{
    tree_write("from/same", "1");
    tree_write("from/changed", "2");
    tree_write("from/gone", "3");
    tree_write("from/folder/file", "4");
    copy("");

    ino_t same = status_of("to/same").st_ino;
    tree_write("from/changed", "5");
    unlink(tree_path("from/gone"));
    CU_ASSERT(rename(tree_path("from/folder"), tree_path("elsewhere")) == 0);
    CU_ASSERT(symlink("same", tree_path("from/folder")) == 0);
    copy("");

    CU_ASSERT_EQUAL(status_of("to/same").st_ino, same);
    ASSERT_TEXT(tree_read("to/changed"), "5");
    ASSERT_TEXT(tree_read("to/gone"), "(missing)");
    CU_ASSERT(S_ISLNK(status_of("to/folder").st_mode));
}

TEST(a_strict_umask_does_not_close_the_copy)
{
    tree_write("from/file", "1");

    mode_t usual = umask(077);
    copy("");
    umask(usual);

    CU_ASSERT_EQUAL(status_of("to").st_mode & 0777, 0755);
    CU_ASSERT_EQUAL(status_of("to/file").st_mode & 0777, 0644);
}
