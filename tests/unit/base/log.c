#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "tests/unit/unit.h"

TEST(a_record_is_one_inert_line_however_long)
{
    cleanup_fd int saved = dup(STDERR_FILENO), capture = memfd_create("log", MFD_CLOEXEC);
    char text[8192] = "";

    dup2(capture, STDERR_FILENO);
    log_debug("below the threshold");
    log_warn("a\nb\033[2J%05000d", 0);
    dup2(saved, STDERR_FILENO);

    ssize_t size = pread(capture, text, sizeof(text) - 1, 0);
    ASSERT_CONTAINS(text, "Z WARN  a\\x0ab\\x1b[2J000");
    CU_ASSERT_PTR_EQUAL(strchr(text, '\n'), text + size - 1);
}
