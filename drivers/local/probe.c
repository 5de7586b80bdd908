#include "drivers/local/probe.h"

#include <assert.h>
#include <linux/landlock.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "drivers/launch.h"
#include "drivers/local/cgroup.h"
#include "drivers/local/disk.h"
#include "drivers/local/state.h"

#define LOW_SPACE (256 * MIB)

struct probe {
    const struct local *local;
    struct arena *arena;
    struct driver_capabilities *capabilities;
};

static void
report(const struct probe *probe, struct driver_check check)
{
    assert(probe->capabilities->n_checks < DRIVER_MAX_CHECKS);
    probe->capabilities->checks[probe->capabilities->n_checks++] = check;
}

/* The errors that come here read "what is wrong: what to do". */
static void
report_error(const struct probe *probe, struct driver_check check, const struct error *error)
{
    char *detail = arena_strdup(probe->arena, error->message);
    char *colon = NULL;

    for (char *next = detail; (next = strstr(next, ": ")) != NULL; next++)
        colon = next;
    if (colon != NULL) {
        *colon = '\0';
        check.remedy = colon + strlen(": ");
    }

    check.detail = detail;
    report(probe, check);
}

static void
check_namespaces(const struct probe *probe)
{
    const struct local *local = probe->local;
    const char *subject = "user namespaces";
    struct strings command = { 0 };
    struct error error;

    strings_add(&command, probe->arena, local->launcher);
    strings_add(&command, probe->arena, arena_printf(probe->arena, "--try-as=%u", local->uid));

    if (launch(&command, local->sandboxes, &error) < 0)
        report_error(probe, (struct driver_check){ subject, .outcome = CHECK_FAILED }, &error);
    else
        report(probe,
               (struct driver_check){
                   subject, CHECK_PASSED,
                   .detail = arena_printf(probe->arena, "sandboxes run as uid %u", local->uid) });
}

static void
check_landlock(const struct probe *probe)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    if (abi > 0)
        report(probe,
               (struct driver_check){ "Landlock", CHECK_PASSED,
                                      .detail = arena_printf(probe->arena, "ABI %ld", abi) });
    else
        report(probe, (struct driver_check){
                          "Landlock", CHECK_WARNING, "a policy's file rules cannot be enforced",
                          "use Linux 5.13 or later, with landlock in the lsm= boot option" });
}

static void
check_seccomp(const struct probe *probe)
{
    if (prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L) >= 0)
        report(probe, (struct driver_check){ "seccomp", CHECK_PASSED, .detail = "available" });
    else
        report(probe, (struct driver_check){ "seccomp", CHECK_FAILED, "the kernel has none",
                                             "use a kernel built with CONFIG_SECCOMP_FILTER" });
}

static bool
check_controller(const struct probe *probe, const char *subject, enum controller controller)
{
    const struct hierarchy *hierarchy = hierarchies_with(&probe->local->hierarchies, controller);

    if (hierarchy == NULL) {
        report(probe, (struct driver_check){ subject, CHECK_WARNING,
                                             "the gateway may write no cgroup with the controller",
                                             CGROUP_REMEDY });
        return false;
    }

    const char *detail = arena_printf(probe->arena, "cgroup v%d, in %s", hierarchy->unified ? 2 : 1,
                                      hierarchy->folder);
    report(probe, (struct driver_check){ subject, CHECK_PASSED, .detail = detail });
    return true;
}

static bool
check_disk(const struct probe *probe)
{
    const char *subject = "disk limits";
    struct error error;

    if (disk_admit(DISK_MIN_SIZE, &error) < 0) {
        report_error(probe, (struct driver_check){ subject, .outcome = CHECK_WARNING }, &error);
        return false;
    }

    report(probe, (struct driver_check){ subject, CHECK_PASSED, .detail = "ext4 on loop devices" });
    return true;
}

static void
check_folder(const struct probe *probe)
{
    const char *subject = "sandbox files";
    const char *folder = probe->local->driver.settings->folder;
    struct statvfs mount;

    if (statvfs(folder, &mount) < 0)
        return;

    double free_bytes = (double)mount.f_bavail * (double)mount.f_frsize;
    const char *room = arena_printf(probe->arena, "%.1f GiB free", free_bytes / (1024 * MIB));

    if (free_bytes < LOW_SPACE)
        report(probe, (struct driver_check){ subject, CHECK_WARNING, room,
                                             "free some space on the disk of the state folder" });
    else if (mount.f_flag & ST_NOEXEC)
        report(probe,
               (struct driver_check){
                   subject, CHECK_WARNING,
                   "the state folder is mounted noexec, so programs in /sandbox cannot be run",
                   "set XDG_STATE_HOME to a folder on another mount" });
    else
        report(probe, (struct driver_check){ subject, CHECK_PASSED, .detail = room });
}

static void
check_images(const struct probe *probe)
{
    const struct local *local = probe->local;
    const char *subject = "images";
    struct statfs mount;

    if (statfs(local->driver.settings->folder, &mount) < 0)
        return;

    if (mount.f_type == OVERLAYFS_SUPER_MAGIC || mount.f_type == NFS_SUPER_MAGIC)
        report(probe, (struct driver_check){
                          subject, CHECK_WARNING,
                          "the state folder is on an overlay or NFS, where no overlay can be made",
                          "set XDG_STATE_HOME to a folder on a local disk, or on a volume" });
    else
        report(probe, (struct driver_check){ subject, CHECK_PASSED,
                                             .detail = "the state folder can hold overlays" });
}

void
local_probe(struct driver *driver, struct driver_job *job, struct driver_capabilities *capabilities)
{
    const struct probe probe = { local_of(driver), &job->arena, capabilities };

    *capabilities = (struct driver_capabilities){ .version = NACRE_VERSION };
    check_namespaces(&probe);
    check_landlock(&probe);
    check_seccomp(&probe);
    check_folder(&probe);
    check_images(&probe);
    capabilities->cpu_limit = check_controller(&probe, "cpu limits", CONTROLLER_CPU);
    capabilities->memory_limit = check_controller(&probe, "memory limits", CONTROLLER_MEMORY);
    capabilities->disk_limit = check_disk(&probe);
}
