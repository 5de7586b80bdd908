#include "drivers/local/host_root.h"

#include <glob.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "drivers/local/layout.h"
#include "drivers/local/mirror.h"

static const char *const folders[] = {
    "dev",         "dev/pts", "dev/shm",   "etc",     "etc/maven", "etc/pki",
    "etc/pki/tls", "etc/ssl", "home",      "run",     "sandbox",   "proc",
    "tmp",         "var",     LOCAL_EMPTY, "var/log", "nacre",     "nacre/bin",
};

static const struct local_link links[] = {
    LOCAL_DEVICE_LINKS,
    { "etc/mtab", "/proc/self/mounts" },
    { "var/run", "/run" },
    { "var/tmp", "/tmp" },
};

/* There is no /etc/profile, so that a start need not run a shell to learn what it sets. */
static const struct {
    const char *path;
    const char *text;
} made_up[] = {
    { "etc/passwd", "root:x:0:0:root:/root:/usr/sbin/nologin\n"
                    "sandbox:x:1000:1000:sandbox:/sandbox:/bin/bash\n"
                    "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n" },
    { "etc/group", "root:x:0:\nsandbox:x:1000:\nnogroup:x:65534:\n" },
    { "etc/hostname", LOCAL_HOSTNAME "\n" },
    { "etc/hosts", LOCAL_HOSTS },
    { "etc/host.conf", "multi on\n" },
    { "etc/resolv.conf", LOCAL_RESOLV_CONF },
    { "etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n" },
    { "etc/bash.bashrc", "PS1='\\u@\\h:\\w\\$ '\n" },
    { "etc/shells", "/bin/sh\n/bin/bash\n" },
};

/*
 * What installed software cannot do without. Files that often hold a password or an internal
 * address, such as gitconfig, npmrc, pip.conf and Maven's settings, are left out on purpose.
 */
static const char *const copied[] = {
    /* Programs and libraries */
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/ld-musl-*",
    /* Certificates */
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates",
    "/etc/pki/ca-trust",
    "/etc/pki/java",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/openssl.cnf",
    "/etc/crypto-policies",
    /* The system's name, and tables */
    "/etc/os-release",
    "/etc/lsb-release",
    "/etc/debian_version",
    "/etc/localtime",
    "/etc/timezone",
    "/etc/locale.alias",
    "/etc/mime.types",
    "/etc/magic",
    "/etc/protocols",
    "/etc/services",
    "/etc/terminfo",
    "/etc/inputrc",
    "/etc/fonts",
    "/etc/manpath.config",
    "/etc/groff",
    /* Languages */
    "/etc/python3*",
    "/etc/java*",
    "/etc/maven/m2.conf",
    "/etc/maven/logging",
    "/etc/perl",
    "/etc/R",
    "/etc/ImageMagick-*",
};

/* Installing software changes at least one of these. */
static const char *const watched[] = {
    "/etc",     "/etc/alternatives", "/etc/ssl/certs", "/etc/pki/ca-trust/extracted/pem",
    "/usr/bin", "/usr/local/bin",    "/opt",
};

static uint64_t
host_stamp(void)
{
    uint64_t stamp = 1;
    struct stat status;

    for (size_t i = 0; i < COUNT(watched); i++)
        if (stat(watched[i], &status) == 0)
            stamp +=
                (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
    return stamp;
}

static int
make_up(int root, struct error *error)
{
    static const char *const devices[] = { LOCAL_DEVICES };

    for (size_t i = 0; i < COUNT(folders); i++)
        if (mirror_folder(root, folders[i], error) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(links); i++)
        if (mirror_link(root, links[i].path, links[i].target, error) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(made_up); i++)
        if (mirror_text(root, made_up[i].path, made_up[i].text, error) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(devices); i++)
        if (mirror_text(root, devices[i] + 1, "", error) < 0)
            return -1;
    return 0;
}

/* A folder gets a place to be mounted on. A link, as /bin is on most hosts, stays a link. */
static int
place_system_folders(int root, struct error *error)
{
    static const char *const system[] = { LOCAL_SYSTEM_FOLDERS };

    for (size_t i = 0; i < COUNT(system); i++) {
        char target[PATH_MAX] = "";
        int result = 0;

        if (readlink(system[i], target, sizeof(target) - 1) > 0)
            result = mirror_link(root, system[i] + 1, target, error);
        else if (errno == EINVAL)
            result = mirror_folder(root, system[i] + 1, error);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int
link_python(int root, struct error *error)
{
    const char *python3 =
        access("/usr/local/bin/python3", X_OK) == 0 ? "/usr/local/bin/python3" : "/usr/bin/python3";

    return mirror_link(root, "nacre/bin/python", python3, error);
}

static int
copy_from_host(int root, const struct strings *private_paths, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings excluded = { 0 };
    char real[PATH_MAX];
    glob_t found = { 0 };
    int result = 0;

    for (size_t i = 0; i < private_paths->count; i++)
        if (realpath(private_paths->items[i], real) != NULL)
            strings_add(&excluded, &arena, arena_strdup(&arena, real));

    for (size_t i = 0; i < COUNT(copied); i++)
        (void)glob(copied[i], GLOB_NOSORT | GLOB_NOMAGIC | (i == 0 ? 0 : GLOB_APPEND), NULL,
                   &found);
    for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
        result = mirror_copy(root, found.gl_pathv[i] + 1, found.gl_pathv[i], &excluded, error);

    globfree(&found);
    return result;
}

static int
build(const struct driver_settings *settings, struct error *error)
{
    cleanup_free char *path = xasprintf("%s/" LOCAL_HOST_ROOT, settings->folder);

    if (mirror_folder(AT_FDCWD, path, error) < 0)
        return -1;

    cleanup_fd int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_errno(error, "cannot open %s", path);

    if (make_up(root, error) < 0 || place_system_folders(root, error) < 0 ||
        link_python(root, error) < 0 || copy_from_host(root, &settings->private_paths, error) < 0)
        return error_wrap(error, "cannot prepare the sandboxes' root in %s", path);
    return 0;
}

int
host_root_refresh(struct host_root *root, const struct driver_settings *settings,
                  struct error *error)
{
    uint64_t stamp = host_stamp();

    pthread_mutex_lock(&root->mutex);
    int result = stamp == root->stamp ? 0 : build(settings, error);
    if (result == 0)
        root->stamp = stamp;
    pthread_mutex_unlock(&root->mutex);
    return result;
}
