/* Hosts unlike the one that runs the tests, made in namespaces of a child process. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/file.h"
#include "tests/unit/local/rig.h"
#include "tests/unit/local/tree.h"
#include "tests/unit/unit.h"

static void
set(const char *path, const char *text)
{
    CU_ASSERT(file_set(AT_FDCWD, path, text, &error) == 0);
}

/* The body may change mounts and limits, and to the driver it is an ordinary user. */
static void
on_own_host(void (*body)(void))
{
    const char *uid_map = arena_printf(&test_arena, "7 %u 1", geteuid());
    const char *gid_map = arena_printf(&test_arena, "7 %u 1", getegid());
    unsigned failures = CU_get_number_of_failures();
    int status = -1;

    (void)unit_folder();
    (void)fflush(stdout);

    pid_t child = fork();
    if (child == 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
            _exit(2);
        set("/proc/self/setgroups", "deny");
        set("/proc/self/gid_map", gid_map);
        set("/proc/self/uid_map", uid_map);
        body();
        _exit(CU_get_number_of_failures() != failures);
    }

    waitpid(child, &status, 0);
    CU_ASSERT_EQUAL(status, 0);
}

static const char *
inside(const char *path)
{
    return arena_printf(&test_arena, "/proc/%d/root%s", rig_supervisor_pid(), path);
}

static void
touch(const char *path)
{
    CU_ASSERT(file_replace(path, "x", 1, 0644, &error) == 0);
}

static bool
can_be_read(const char *path)
{
    const char *text = file_read_text(AT_FDCWD, inside(path), KIB, &test_arena, &error);

    return text != NULL && *text != '\0';
}

static void
forbid_namespaces(void)
{
    struct driver_capabilities found;

    set("/proc/sys/user/max_user_namespaces", "0");
    rig_create();

    ASSERT_CONTAINS(rig_start(), "needs user namespaces");
    ASSERT_CONTAINS(error.message, "sysctl user.max_user_namespaces=");
    CU_ASSERT_EQUAL(error.code, ERROR_FAILED_PRECONDITION);

    driver->type->probe(driver, &job, &found);
    CU_ASSERT_EQUAL(found.checks[0].outcome, CHECK_FAILED);
    ASSERT_CONTAINS(found.checks[0].remedy, "sysctl user.max_user_namespaces=");
    rig_finish();
}

TEST(forbidden_user_namespaces_are_named_with_the_remedy)
{
    on_own_host(forbid_namespaces);
}

static void
cover_part_of_proc(void)
{
    CU_ASSERT(mount("/dev/null", "/proc/version", NULL, MS_BIND, NULL) == 0);
    rig_create();
    ASSERT_CONTAINS(rig_start(), "systempaths=unconfined");
    rig_finish();
}

TEST(a_covered_proc_is_named_with_the_remedy)
{
    on_own_host(cover_part_of_proc);
}

static void
keep_secrets_in_opt(void)
{
    static const char *secrets[] = { "/opt/state", "/opt/state/key", "/opt/tls/key", "/opt/key" };
    static const char *const folders[] = { "/opt/state", "/opt/tls", "/opt/mounted" };
    struct statvfs below;

    CU_ASSERT(mount("opt", "/opt", "tmpfs", 0, NULL) == 0);
    for (size_t i = 0; i < COUNT(folders); i++)
        CU_ASSERT(mkdir(folders[i], 0755) == 0);
    for (size_t i = 1; i < COUNT(secrets); i++)
        touch(secrets[i]);
    CU_ASSERT(mount("below", "/opt/mounted", "tmpfs", 0, NULL) == 0);
    touch("/opt/mounted/public");

    rig_create();
    settings.private_paths = (struct strings){ .items = secrets, .count = COUNT(secrets) };
    ASSERT_TEXT(rig_start(), "");

    touch("/opt/tls/key");
    for (size_t i = 1; i < COUNT(secrets); i++)
        CU_ASSERT_FALSE(can_be_read(secrets[i]));
    CU_ASSERT(can_be_read("/opt/mounted/public"));

    const unsigned long restricted = ST_RDONLY | ST_NOSUID | ST_NODEV;
    CU_ASSERT(statvfs(inside("/opt/mounted"), &below) == 0 &&
              (below.f_flag & restricted) == restricted);
    rig_finish();
}

TEST(system_folders_are_read_only_throughout_and_hide_what_is_private)
{
    on_own_host(keep_secrets_in_opt);
}

static void
restrict_the_state_folder(void)
{
    CU_ASSERT(mount("state", unit_folder(), "tmpfs", MS_NOEXEC | MS_NOSUID | MS_NODEV | MS_NOATIME,
                    NULL) == 0);
    rig_create();
    ASSERT_TEXT(rig_start(), "");
    CU_ASSERT(rig_says_hello());
    rig_finish();
}

TEST(the_state_folder_may_be_mounted_noexec)
{
    on_own_host(restrict_the_state_folder);
}
