#include "supervisor/pod.h"

#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "supervisor/seed.h"

#define MAX_MAP (16 * KIB)

/* What configuring takes (main.c). */
#define KEPT_CAPABILITIES                                                                       \
    (1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_NET_BIND_SERVICE | 1U << CAP_SETGID | \
     1U << CAP_SETUID)

static struct {
    struct arena arena;
    struct strings environment;
    char *workdir;
} image;

/* Gives PID 1 the ids that this process has, each as itself. */
static int
copy_map(const char *name, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer map = { 0 };
    char *text = file_read_text(AT_FDCWD, arena_printf(&arena, "/proc/self/%s", name), MAX_MAP,
                                &arena, error);

    if (text == NULL)
        return -1;

    for (;;) {
        unsigned long first = strtoul(text, &text, 10);
        UNUSED unsigned long outside = strtoul(text, &text, 10);
        unsigned long count = strtoul(text, &text, 10);

        if (count == 0)
            break;
        buffer_printf(&map, "%lu %lu %lu\n", first, first, count);
    }
    return file_set(AT_FDCWD, arena_printf(&arena, "/proc/1/%s", name), buffer_text(&map), error);
}

/* Only a process that has stayed outside may map more ids than its own. */
static _Noreturn void
map_ids_when_told(int told)
{
    struct error error;
    char byte;

    if (read(told, &byte, 1) == 1 &&
        (copy_map("uid_map", &error) < 0 || copy_map("gid_map", &error) < 0))
        log_fatal("%s", error.message);
    _exit(0);
}

/*
 * A pod cannot ask for a limit on processes, and RLIMIT_NPROC counts a user's within a user
 * namespace. So we enter one that changes no id. Where that is forbidden, the count is the node's.
 */
static int
count_processes_apart(struct error *error)
{
    int ends[2], status;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");

    cleanup_fd int told = ends[0], tell = ends[1];
    pid_t mapper = fork();
    if (mapper < 0)
        return error_errno(error, "cannot fork");
    if (mapper == 0) {
        close_fd(&tell);
        map_ids_when_told(told);
    }

    if (unshare(CLONE_NEWUSER) < 0 || write(tell, "", 1) < 0)
        log_warn("the limit on processes is shared: no user namespace: %s", strerror(errno));
    close_fd(&tell);
    if (waitpid(mapper, &status, 0) < 0 || status != 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "cannot map ids, which takes CAP_SETUID, CAP_SETGID and CAP_SETFCAP");
    return 0;
}

static int
leave_network(struct error *error)
{
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };

    if (unshare(CLONE_NEWNET) < 0)
        return error_errno(error, "cannot make a network namespace, which takes CAP_SYS_ADMIN");

    cleanup_fd int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return error_errno(error, "cannot bring loopback up, which takes CAP_NET_ADMIN");
    return 0;
}

static int
drop_capabilities(struct error *error)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
        { .effective = KEPT_CAPABILITIES, .permitted = KEPT_CAPABILITIES },
    };
    int capability = 0;

    /* It fails with EINVAL past the last one that the kernel has. */
    while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    if (errno != EINVAL || syscall(SYS_capset, &header, kept) < 0)
        return error_errno(error, "cannot give up capabilities");
    return 0;
}

/* The kubelet and the runtime add these to the image's. */
static bool
is_the_clusters(const char *variable)
{
    static const char *const prefixes[] = { "KUBERNETES_SERVICE_", "KUBERNETES_PORT", "HOSTNAME=" };

    for (size_t i = 0; i < COUNT(prefixes); i++) {
        if (text_after(variable, prefixes[i]) != NULL)
            return true;
    }
    return false;
}

static void
note_image(void)
{
    cleanup_free char *workdir = getcwd(NULL, 0);

    image.workdir = arena_strdup(&image.arena, workdir != NULL ? workdir : "");
    for (char **variable = environ; *variable != NULL; variable++) {
        if (!is_the_clusters(*variable))
            strings_add(&image.environment, &image.arena, *variable);
    }
}

int
pod_enter(const char *volume, struct error *error)
{
    note_image();
    if (seed_volume(volume, error) < 0 || count_processes_apart(error) < 0 ||
        leave_network(error) < 0)
        return -1;
    return drop_capabilities(error);
}

bool
pod_is_entered(void)
{
    return image.workdir != NULL;
}

void
pod_describe_image(Link__Configure *request)
{
    if (!pod_is_entered())
        return;

    request->image_workdir = image.workdir;
    request->image_environment = image.environment.items;
    request->n_image_environment = image.environment.count;
}
