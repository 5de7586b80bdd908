/* A folder of plain files stands in for cgroupfs, since no one host has every layout. */
#include "drivers/local/cgroup.h"

#include <fcntl.h>

#include "base/text.h"
#include "tests/unit/local/tree.h"
#include "tests/unit/unit.h"

static const char *
mount_line(const char *root, const char *point, const char *type, const char *options)
{
    return arena_printf(&test_arena, "37 36 0:33 %s %s rw,relatime shared:9 - %s cgroup %s\n", root,
                        tree_path(point), type, options);
}

static struct hierarchies
find_unified(const char *membership)
{
    return hierarchies_find(&test_arena, mount_line("/", "fs", "cgroup2", "rw"), membership);
}

/* Returns the launcher's flags, or the error's message. */
static const char *
make(const struct hierarchies *hierarchies, struct driver_sandbox sandbox)
{
    cleanup_fd int folder = open(unit_folder(), O_RDONLY | O_CLOEXEC);
    struct strings flags = { 0 };
    struct error error;

    sandbox.id = "a";
    if (cgroup_make(hierarchies, &sandbox, folder, &test_arena, &flags, &error) < 0)
        return arena_strdup(&test_arena, error.message);
    return text_join(&test_arena, flags.items, flags.count, " ");
}

static struct hierarchies
unified_host(void)
{
    static const char *const files[] = {
        "fs/cgroup.subtree_control",  "fs/nacre-a/cpu.max",  "fs/nacre-a/memory.max",
        "fs/nacre-a/memory.swap.max", "fs/nacre-a/pids.max",
    };

    for (size_t i = 0; i < COUNT(files); i++)
        tree_write(files[i], "");
    tree_write("fs/cgroup.procs", "1\n");
    tree_write("fs/cgroup.controllers", "cpuset cpu io memory pids\n");
    return find_unified("0::/system.slice/gateway.service\n");
}

TEST(a_user_gets_the_highest_folder_that_was_delegated)
{
    tree_write("fs/user.slice/user@7.service/cgroup.procs", "");
    tree_write("fs/user.slice/user@7.service/cgroup.type", "domain\n");
    tree_write("fs/user.slice/user@7.service/cgroup.controllers", "memory pids\n");
    tree_write("fs/user.slice/user@7.service/app.slice/cgroup.procs", "");

    struct hierarchies found = find_unified("0::/user.slice/user@7.service/app.slice\n");
    CU_ASSERT_FATAL(found.count == 1);
    ASSERT_TEXT(found.items[0].folder, tree_path("fs/user.slice/user@7.service"));
    CU_ASSERT(hierarchies_with(&found, CONTROLLER_MEMORY) != NULL);
    ASSERT_CONTAINS(make(&found, (struct driver_sandbox){ .cpu_millicores = 500 }),
                    "a cpu limit cannot be enforced");
}

TEST(a_v2_cgroup_with_processes_in_it_gives_no_limits)
{
    tree_write("fs/cgroup.procs", "1\n7\n");
    tree_write("fs/cgroup.type", "domain\n");
    tree_write("fs/cgroup.controllers", "cpu memory pids\n");

    struct hierarchies found = find_unified("0::/\n");
    CU_ASSERT_EQUAL(found.items[0].controllers, CONTROLLER_TRACKING);
}

TEST(a_cgroup_outside_the_namespace_is_not_used)
{
    tree_write("fs/other", "");
    tree_write("outside/cgroup.procs", "");
    CU_ASSERT_EQUAL(find_unified("0::/../outside\n").count, 0);
}

TEST(v1_is_found_with_joined_controllers_escaped_paths_and_mounted_subtrees)
{
    const char *mounts[] = {
        mount_line("/", "cpuset", "cgroup", "rw,cpuset"),
        mount_line("/", "cpu\\040and\\040more", "cgroup", "rw,cpu,cpuacct"),
        mount_line("/bo", "wrong", "cgroup", "rw,memory"),
        mount_line("/box", "memory", "cgroup", "rw,memory"),
    };

    tree_write("cpuset/cgroup.procs", "");
    tree_write("cpu and more/cgroup.procs", "");
    tree_write("wrong/cgroup.procs", "");
    tree_write("memory/cgroup.procs", "");

    struct hierarchies found =
        hierarchies_find(&test_arena, text_join(&test_arena, mounts, COUNT(mounts), ""),
                         "4:cpuset:/\n3:cpu,cpuacct:/a:b\n2:memory:/box/in\n1:pids:/\n0::/\n");
    CU_ASSERT_FATAL(found.count == 2);
    ASSERT_TEXT(hierarchies_with(&found, CONTROLLER_CPU)->folder, tree_path("cpu and more"));
    ASSERT_TEXT(hierarchies_with(&found, CONTROLLER_MEMORY)->folder, tree_path("memory"));
}

TEST(v2_limits_cpu_memory_swap_and_processes)
{
    struct hierarchies host = unified_host();
    const char *flags =
        make(&host, (struct driver_sandbox){
                        .cpu_millicores = 1500, .memory_bytes = 64 * MIB, .max_processes = 100 });

    ASSERT_CONTAINS(flags, "--cgroup-v2");
    ASSERT_CONTAINS(flags, "/fs/nacre-a/memory.events");
    ASSERT_TEXT(tree_read("fs/nacre-a/cpu.max"), "150000 100000");
    ASSERT_TEXT(tree_read("fs/nacre-a/memory.max"), "67108864");
    ASSERT_TEXT(tree_read("fs/nacre-a/memory.swap.max"), "0");
    ASSERT_TEXT(tree_read("fs/nacre-a/pids.max"), "116");
}

TEST(a_tiny_cpu_limit_takes_a_longer_period_and_no_other_controller)
{
    struct hierarchies host = unified_host();

    make(&host, (struct driver_sandbox){ .cpu_millicores = 2 });
    ASSERT_TEXT(tree_read("fs/nacre-a/cpu.max"), "2000 1000000");
    ASSERT_TEXT(tree_read("fs/cgroup.subtree_control"), "+cpu");
}

TEST(a_limit_that_cannot_be_written_is_an_error)
{
    struct hierarchies host = unified_host();

    unlink(tree_path("fs/nacre-a/memory.max"));
    ASSERT_CONTAINS(make(&host, (struct driver_sandbox){ .memory_bytes = 64 * MIB }),
                    "cannot set the memory limit");
}

TEST(a_kill_for_memory_is_noticed)
{
    struct hierarchies host = unified_host();
    cleanup_fd int folder = open(unit_folder(), O_RDONLY | O_CLOEXEC);

    make(&host, (struct driver_sandbox){ .memory_bytes = 64 * MIB });
    tree_write("fs/nacre-a/memory.events", "max 4\noom 1\noom_kill 0\n");
    CU_ASSERT_FALSE(cgroup_ran_out_of_memory(folder));
    tree_write("fs/nacre-a/memory.events", "max 4\noom 1\noom_kill 1\n");
    CU_ASSERT_TRUE(cgroup_ran_out_of_memory(folder));
}
