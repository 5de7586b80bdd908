#include "drivers/vm/guest/system.h"

#include <linux/random.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "drivers/vm/layout.h"

#define MAX_DESCRIPTORS 524288
#define PORT_PAUSE_US 5000
#define PORT_TRIES 4000

static const struct {
    const char *type;
    const char *path;
} file_systems[] = {
    { "devtmpfs", "/dev" },
    { "proc", "/proc" },
    { "sysfs", "/sys" },
    { "cgroup2", "/sys/fs/cgroup" },
};

/* pivot_root, which the launcher needs, refuses the kernel's first mount but takes a copy of it. */
static int
mount_root_again(struct error *error)
{
    if (mkdir("/again", 0755) < 0 || mount("/", "/again", NULL, MS_BIND, NULL) < 0 ||
        chdir("/again") < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return error_errno(error, "cannot mount the root");
    return 0;
}

static int
mount_file_systems(struct error *error)
{
    for (size_t i = 0; i < COUNT(file_systems); i++) {
        const char *type = file_systems[i].type;

        (void)mkdir(file_systems[i].path, 0755);
        if (mount(type, file_systems[i].path, type, MS_NOSUID | MS_NOEXEC, NULL) < 0)
            return error_errno(error, "cannot mount %s", type);
    }
    return 0;
}

/* A machine with no devices has little entropy of its own, and programs would wait for it. */
static int
seed_randomness(struct error *error)
{
    struct {
        int bits;
        int size;
        uint8_t bytes[GUEST_SEED_SIZE];
    } entropy = { .bits = GUEST_SEED_SIZE * 8, .size = GUEST_SEED_SIZE };
    cleanup_fd int seed = open(GUEST_SEED, O_RDONLY | O_CLOEXEC);
    cleanup_fd int pool = open("/dev/random", O_WRONLY | O_CLOEXEC);

    if (read(seed, entropy.bytes, GUEST_SEED_SIZE) != GUEST_SEED_SIZE ||
        ioctl(pool, RNDADDENTROPY, &entropy) < 0 || ioctl(pool, RNDRESEEDCRNG) < 0 ||
        unlink(GUEST_SEED) < 0)
        return error_errno(error, "cannot seed the kernel's randomness");
    return 0;
}

static int
compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int
load_modules(struct arena *arena, struct error *error)
{
    struct strings names = { 0 };

    if (file_list(AT_FDCWD, VM_MODULES, arena, &names, error) < 0)
        return -1;
    if (names.count > 0)
        qsort(names.items, names.count, sizeof(*names.items), compare_names);

    for (size_t i = 0; i < names.count; i++) {
        const char *path = arena_printf(arena, VM_MODULES "/%s", names.items[i]);
        cleanup_fd int module = open(path, O_RDONLY | O_CLOEXEC);

        if (module < 0 || syscall(SYS_finit_module, module, "", 0) < 0)
            return error_errno(error, "cannot load the kernel's %s", path);
    }
    return 0;
}

int
system_prepare(struct arena *arena, struct error *error)
{
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_DESCRIPTORS, MAX_DESCRIPTORS }) < 0 ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }) < 0)
        return error_errno(error, "cannot raise the limits on descriptors and processes");

    if (mount_root_again(error) < 0 || mount_file_systems(error) < 0 || seed_randomness(error) < 0)
        return -1;

    /* The sandbox's cgroup is the limit. The kernel would refuse to map more than it has. */
    if (file_set(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1", error) < 0)
        return -1;
    return load_modules(arena, error);
}

/* A port is named vportDEVICEpNUMBER, and the kernel adds it a little after its driver loads. */
int
system_open_port(const char *number, struct error *error)
{
    for (int tries = 0; tries < PORT_TRIES; tries++) {
        cleanup_arena struct arena arena = { 0 };
        const char *ending = arena_printf(&arena, "p%s", number);
        struct strings names = { 0 };

        if (file_list(AT_FDCWD, "/sys/class/virtio-ports", &arena, &names, error) < 0)
            return -1;

        for (size_t i = 0; i < names.count; i++) {
            const char *path = arena_printf(&arena, "/dev/%s", names.items[i]);
            int port =
                text_ends_with(path, ending) ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;

            if (port >= 0)
                return port;
        }
        usleep(PORT_PAUSE_US);
    }
    return error_set(error, ERROR_FAILED_PRECONDITION, "the kernel finds no virtio-serial port");
}

ssize_t
system_read_port(int port, void *data, size_t size)
{
    struct pollfd hang_up = { .fd = port };

    return poll(&hang_up, 1, 0) > 0 ? 0 : read(port, data, size);
}
