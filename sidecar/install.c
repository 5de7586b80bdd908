#include "sidecar/install.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "sidecar/layout.h"

#define MAX_SUPERVISOR (64 * MIB)

static int
put(const char *name, const void *data, size_t size, mode_t mode, struct error *error)
{
    cleanup_free char *path = xasprintf(SIDECAR_SHARE "/%s", name);
    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

    if (fd < 0 || fchmod(fd, mode) < 0 || file_write_all(fd, data, size) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
}

int
install_share(struct error *error)
{
    /* The pod's own two files are the sidecar's too, and name addresses that no command has. */
    static const char hosts[] = "127.0.0.1 localhost " SIDECAR_HOSTNAME "\n::1 localhost\n";
    static const char resolver[] = "nameserver 127.0.0.1\n";
    cleanup_buffer struct buffer supervisor = { 0 };

    if (chmod(SIDECAR_SHARE, 0700) < 0)
        return error_errno(error, "cannot close " SIDECAR_SHARE " to other users");

    if (file_make_folders(AT_FDCWD, SIDECAR_SHARE "/" SIDECAR_LINK_FOLDER, 0700, error) < 0 ||
        put(SIDECAR_HOSTS, hosts, strlen(hosts), 0644, error) < 0 ||
        put(SIDECAR_RESOLVER, resolver, strlen(resolver), 0644, error) < 0 ||
        file_read(AT_FDCWD, "/bin/" SIDECAR_SUPERVISOR, MAX_SUPERVISOR, &supervisor, error) < 0)
        return -1;
    return put(SIDECAR_SUPERVISOR, supervisor.data, supervisor.size, 0755, error);
}
