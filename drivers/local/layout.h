/* What the driver and the launcher agree on. */
#pragma once

/* In the driver's folder. */
#define LOCAL_HOST_ROOT "root"      /* the root that sandboxes without an image share */
#define LOCAL_IMAGES "images"       /* see drivers/image/image.h */
#define LOCAL_SANDBOXES "sandboxes" /* a folder for each, named by its id */
#define LOCAL_SNAPSHOTS "snapshots" /* see shelf.h */

/* From a sandbox's folder to the driver's. */
#define LOCAL_UP "../../"

/* In a sandbox's folder. Whoever starts or stops the sandbox holds flock(2) on the folder. */
#define LOCAL_FILES "files"     /* all that the sandbox can write; its owner is whom it runs as */
#define LOCAL_DISK "disk.ext4"  /* with a disk limit, this is mounted over the files */
#define LOCAL_CGROUPS "cgroups" /* see cgroup.h */
#define LOCAL_LINK "link.sock"
#define LOCAL_LOG "supervisor.log"
#define LOCAL_PROCESS "process" /* see process.h */

/* In the shared root. */
#define LOCAL_EMPTY "var/empty"

/* The host's folders that a sandbox without an image sees. Each may be missing, or a link. */
#define LOCAL_SYSTEM_FOLDERS "/usr", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"

#define LOCAL_DEVICES \
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"

struct local_link {
    const char *path;
    const char *target;
};

/* clang-format off */
#define LOCAL_DEVICE_LINKS                 \
    { "dev/fd", "/proc/self/fd" },         \
    { "dev/stdin", "/proc/self/fd/0" },    \
    { "dev/stdout", "/proc/self/fd/1" },   \
    { "dev/stderr", "/proc/self/fd/2" },   \
    { "dev/ptmx", "pts/ptmx" }
/* clang-format on */

/* As seen from inside. The user's uid and gid are the same number. */
#define LOCAL_HOSTNAME "sandbox"
#define LOCAL_USER_ID 1000
#define LOCAL_HOSTS "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " LOCAL_HOSTNAME "\n"
#define LOCAL_RESOLV_CONF "nameserver 127.0.0.1\n"
