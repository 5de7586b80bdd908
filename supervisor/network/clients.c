#include "supervisor/network/clients.h"

#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "supervisor/environment.h"
#include "supervisor/network/outbound.h"

#define AUTHORITY_FILE "openshell-ca.pem"
#define BUNDLE_FILE "ca-bundle.pem"
#define MAX_ROOTS (4 * MIB)
#define NO_PROXY "127.0.0.1,localhost,::1,0.0.0.0"

static const char *const folders[] = { "/etc/openshell-tls", "/dev/shm/.openshell-tls" };

static const char *const system_roots[] = {
    "/etc/ssl/certs/ca-certificates.crt", /* Debian, Alpine, Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat */
    "/etc/ssl/ca-bundle.pem",             /* SUSE */
    "/etc/ssl/cert.pem",
};

static const char *const proxy_variables[] = {
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "grpc_proxy",
};

/* The first add to a client's own roots, and the second take their place. */
static const char *const authority_variables[] = { "NODE_EXTRA_CA_CERTS", "DENO_CERT" };
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",  "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

/* We may be root, and a command may have left a link there: only what all can read is copied. */
static int
open_roots(const char *path)
{
    cleanup_fd int fd = path == NULL ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (status.st_mode & S_IROTH) == 0 || status.st_size > (off_t)MAX_ROOTS)
        return -1;
    return take_fd(&fd);
}

/* Makes a new file, whatever had its name. `roots` may be -1. Returns -1 with errno. */
static int
write_file(int folder, const char *name, int roots, const char *authority)
{
    ssize_t copied = 0;
    off_t offset = 0;

    unlinkat(folder, name, 0);
    cleanup_fd int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (fd < 0)
        return -1;

    while (roots >= 0 && (copied = sendfile(fd, roots, &offset, MAX_ROOTS)) > 0)
        continue;
    return copied < 0 || dprintf(fd, "%s%s", offset > 0 ? "\n" : "", authority) < 0 ? -1 : 0;
}

static int
write_files(const char *path, int roots, const char *authority)
{
    mkdir(path, 0755);

    cleanup_fd int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || write_file(folder, AUTHORITY_FILE, -1, authority) < 0)
        return -1;
    return write_file(folder, BUNDLE_FILE, roots, authority);
}

int
clients_write_trust(const char *authority, const char *image_roots, struct arena *arena,
                    struct trust_files *files, struct error *error)
{
    cleanup_fd int roots = open_roots(image_roots);

    for (size_t i = 0; roots < 0 && i < COUNT(system_roots); i++)
        roots = open_roots(system_roots[i]);

    for (size_t i = 0; i < COUNT(folders); i++) {
        if (write_files(folders[i], roots, authority) == 0) {
            files->authority = arena_printf(arena, "%s/" AUTHORITY_FILE, folders[i]);
            files->bundle = arena_printf(arena, "%s/" BUNDLE_FILE, folders[i]);
            return 0;
        }
    }
    return error_errno(error, "cannot write the sandbox's certificates in /etc or /dev/shm");
}

struct strings
clients_environment(const struct trust_files *files, struct arena *arena)
{
    const char *proxy = arena_printf(arena, "http://127.0.0.1:%d", OUTBOUND_PROXY_PORT);
    struct strings variables = { 0 };

    for (size_t i = 0; i < COUNT(proxy_variables); i++)
        environment_add(&variables, arena, proxy_variables[i], proxy);
    environment_add(&variables, arena, "NO_PROXY", NO_PROXY);
    environment_add(&variables, arena, "no_proxy", NO_PROXY);

    for (size_t i = 0; i < COUNT(authority_variables); i++)
        environment_add(&variables, arena, authority_variables[i], files->authority);
    for (size_t i = 0; i < COUNT(bundle_variables); i++)
        environment_add(&variables, arena, bundle_variables[i], files->bundle);
    return variables;
}
