#include "drivers/local/folder.h"

#include <string.h>
#include <sys/file.h>

#include "base/file.h"

static int
check_id(const char *id, struct error *error)
{
    if (*id == '\0' || *id == '.' || strpbrk(id, "/\n") != NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" is not a sandbox's id", id);
    return 0;
}

int
folder_lock(int parent, const char *id, struct error *error)
{
    if (check_id(id, error) < 0)
        return -1;

    cleanup_fd int folder = openat(parent, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
        return error_errno(error, "cannot open the sandbox's folder in the gateway's state");
    return take_fd(&folder);
}

int
folder_make(int parent, const char *id, struct error *error)
{
    if (check_id(id, error) < 0 || file_make_folders(parent, id, 0700, error) < 0)
        return -1;
    return folder_lock(parent, id, error);
}
