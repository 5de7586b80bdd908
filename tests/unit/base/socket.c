#include "base/socket.h"
#include "base/file.h"
#include "tests/unit/unit.h"

TEST(a_socket_works_in_a_folder_with_a_long_path_but_not_through_a_link)
{
    cleanup_free char *path = xasprintf("%s/%0200d", unit_folder(), 0);
    struct error error;

    CU_ASSERT_EQUAL(file_make_folders(AT_FDCWD, path, 0700, &error), 0);
    cleanup_fd int folder = open(path, O_RDONLY | O_CLOEXEC);
    cleanup_fd int listener = socket_listen(folder, "link.sock", &error);
    cleanup_fd int client = socket_connect(folder, "link.sock", &error);
    CU_ASSERT(listener >= 0 && client >= 0);

    CU_ASSERT_EQUAL(symlinkat("link.sock", folder, "alias"), 0);
    CU_ASSERT_EQUAL(socket_connect(folder, "alias", &error), -1);

    close_fd(&listener);
    CU_ASSERT_EQUAL(socket_connect(folder, "link.sock", &error), -1);
    CU_ASSERT_EQUAL(error.code, ERROR_UNAVAILABLE);
}
