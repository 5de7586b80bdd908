#include "base/socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"

#define DRAFT_NAME ".listening"
#define BACKLOG 16

static int
new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int
socket_listen(int directory, const char *name, struct error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    cleanup_fd int fd = new_socket();

    (void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" DRAFT_NAME,
                   directory);
    (void)unlinkat(directory, DRAFT_NAME, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(directory, DRAFT_NAME, 0666, 0) < 0 || listen(fd, BACKLOG) < 0 ||
        renameat(directory, DRAFT_NAME, directory, name) < 0)
        return error_errno(error, "cannot listen on %s", name);
    return take_fd(&fd);
}

int
socket_connect(int directory, const char *name, struct error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    cleanup_fd int file = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (file < 0 || fstat(file, &status) < 0)
        return error_errno(error, "cannot connect to %s", name);
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, ERROR_FAILED_PRECONDITION, "%s is not a socket", name);

    cleanup_fd int fd = new_socket();
    (void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_errno(error, "cannot connect to %s", name);
    return take_fd(&fd);
}
