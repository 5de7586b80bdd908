#include "supervisor/seed.h"

#include <sys/stat.h>

#include "base/file.h"
#include "tests/unit/unit.h"

static int
make_folder(int parent, const char *name)
{
    CU_ASSERT(mkdirat(parent, name, 0751) == 0);
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

TEST(a_copy_keeps_modes_and_links_and_can_be_done_over)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_fd int root = open(unit_folder(), O_RDONLY | O_CLOEXEC);
    cleanup_fd int from = make_folder(root, "from"), to = make_folder(root, "to");
    cleanup_fd int inner = make_folder(from, "inner");
    cleanup_fd int file = openat(inner, "file", O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
    struct stat status;
    struct error error;

    CU_ASSERT(file_write_all(file, "text", 4) == 0 && fchmod(file, 0741) == 0);
    CU_ASSERT(symlinkat("/nowhere", from, "link") == 0 && mkfifoat(from, "pipe", 0600) == 0);

    CU_ASSERT_EQUAL(seed_copy(from, to, &error), 3);
    CU_ASSERT_EQUAL(seed_copy(from, to, &error), 3);

    ASSERT_TEXT(file_read_text(to, "inner/file", KIB, &arena, &error), "text");
    CU_ASSERT(fstatat(to, "inner/file", &status, 0) == 0 && (status.st_mode & ALLPERMS) == 0741);
    CU_ASSERT(fstatat(to, "link", &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode));
}
