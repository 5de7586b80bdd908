#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "tests/unit/unit.h"

#define NOBODY 65534

static struct error error;

TEST(a_replaced_file_has_its_mode_and_a_read_has_its_cap)
{
    cleanup_free char *path = xasprintf("%s/file", unit_folder());
    cleanup_buffer struct buffer contents = { 0 };
    struct stat status;

    CU_ASSERT_EQUAL(file_replace(path, "older", 5, 0644, &error), 0);
    CU_ASSERT_EQUAL(file_replace(path, "new", 3, 0600, &error), 0);
    CU_ASSERT(stat(path, &status) == 0 && (status.st_mode & 0777) == 0600);
    CU_ASSERT_EQUAL(file_read(AT_FDCWD, path, 3, &contents, &error), 0);
    ASSERT_TEXT(buffer_text(&contents), "new");
    CU_ASSERT_EQUAL(file_read(AT_FDCWD, path, 2, &contents, &error), -1);
    ASSERT_CONTAINS(error.message, "over the limit of 2 bytes");
}

TEST(a_file_in_the_place_of_a_folder_is_an_error)
{
    cleanup_free char *path = xasprintf("%s/file", unit_folder());

    CU_ASSERT_EQUAL(file_replace(path, "", 0, 0600, &error), 0);
    CU_ASSERT_EQUAL(file_make_folders(AT_FDCWD, path, 0700, &error), -1);
    ASSERT_CONTAINS(error.message, path);
}

TEST(removing_a_tree_follows_no_link)
{
    cleanup_fd int top = open(unit_folder(), O_RDONLY | O_CLOEXEC);

    CU_ASSERT_EQUAL(file_make_folders(top, "kept/inner", 0700, &error), 0);
    CU_ASSERT_EQUAL(file_make_folders(top, "tree/.removing-0/a/b", 0700, &error), 0);
    CU_ASSERT_EQUAL(symlinkat("../kept", top, "tree/link"), 0);
    CU_ASSERT_EQUAL(file_remove_tree(top, "tree", &error), 0);
    CU_ASSERT_EQUAL(file_remove_tree(top, "tree", &error), 0);
    CU_ASSERT(faccessat(top, "tree", F_OK, 0) < 0 && faccessat(top, "kept/inner", F_OK, 0) == 0);
}

static int
make_and_remove_closed_tree(int top)
{
    int folder = dup(top);

    for (int depth = 0; depth < 2500; depth++) {
        int inner = mkdirat(folder, "d", 0700) < 0 ? -1 : openat(folder, "d", O_RDONLY | O_CLOEXEC);

        if (inner < 0 || (depth > 0 && fchmod(folder, 0) < 0))
            return -1;
        close(folder);
        folder = inner;
    }
    return file_remove_tree(top, "d", &error);
}

/* Modes mean nothing to root, so the work is done in a child that is someone else. */
TEST(a_tree_deeper_than_any_path_with_mode_000_is_removed)
{
    cleanup_fd int top = open(unit_folder(), O_RDONLY | O_CLOEXEC);
    int status = -1;

    CU_ASSERT_EQUAL(fchmod(top, 0777), 0);
    pid_t child = fork();
    if (child == 0)
        _exit((geteuid() == 0 && setuid(NOBODY) < 0) || make_and_remove_closed_tree(top) < 0);

    CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
    CU_ASSERT(faccessat(top, "d", F_OK, 0) < 0);
}
