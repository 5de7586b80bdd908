/* SQLite lets tests replace its system calls, so its own handling of the error runs too. */
#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/rigs/failing/plan.h"

static ssize_t
write_at(int fd, const void *data, size_t size, off_t offset)
{
    if (!plan_fails(STEP_WRITE))
        return pwrite(fd, data, size, offset);

    errno = EIO;
    return -1;
}

static ssize_t
write_here(int fd, const void *data, size_t size)
{
    if (!plan_fails(STEP_WRITE))
        return write(fd, data, size);

    errno = EIO;
    return -1;
}

/* Which of the three it uses depends on how it was built. */
__attribute__((constructor)) static void
replace_writes(void)
{
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);

    if (system->xSetSystemCall(system, "write", (sqlite3_syscall_ptr)write_here) != SQLITE_OK ||
        system->xSetSystemCall(system, "pwrite", (sqlite3_syscall_ptr)write_at) != SQLITE_OK ||
        system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)write_at) != SQLITE_OK)
        abort();
}
