#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/unit/local/rig.h"
#include "tests/unit/local/tree.h"
#include "tests/unit/unit.h"

static void
forge_record(const char *text)
{
    CU_ASSERT(file_replace(rig_file("process"), text, strlen(text), 0600, &error) == 0);
}

TEST(another_gateway_finds_the_same_supervisor)
{
    rig_create();
    ASSERT_TEXT(rig_join(), "the sandbox is not running");
    ASSERT_TEXT(rig_start(), "");
    CU_ASSERT(rig_says_hello());

    pid_t first = rig_supervisor_pid();
    driver->type->close(driver);
    rig_open_driver();

    ASSERT_TEXT(rig_join(), "");
    CU_ASSERT(rig_says_hello());
    CU_ASSERT(driver->type->create(driver, &job, &sandbox, &error) == 0);
    ASSERT_TEXT(rig_start(), "");
    CU_ASSERT_EQUAL(rig_supervisor_pid(), first);
    rig_finish();
}

TEST(the_supervisor_has_no_privilege)
{
    rig_create();
    ASSERT_TEXT(rig_start(), "");

    const char *path = arena_printf(&test_arena, "/proc/%d/status", rig_supervisor_pid());
    const char *status = file_read_text(AT_FDCWD, path, MIB, &test_arena, &error);
    CU_ASSERT_FATAL(status != NULL);
    ASSERT_CONTAINS(status, "CapPrm:\t0000000000000000\n");
    ASSERT_CONTAINS(status, "CapBnd:\t0000000000000000\n");
    ASSERT_CONTAINS(status, "NoNewPrivs:\t1\n");
    CU_ASSERT(strstr(status, "Uid:\t0") == NULL);
    rig_finish();
}

TEST(a_killed_supervisor_is_reported_and_can_be_started_again)
{
    rig_create();
    ASSERT_TEXT(rig_start(), "");

    kill(rig_supervisor_pid(), SIGKILL);
    CU_ASSERT(rig_supervisor_ends());

    ASSERT_TEXT(rig_join(), "the sandbox's supervisor was killed");
    ASSERT_TEXT(rig_start(), "");
    CU_ASSERT(rig_says_hello());
    rig_finish();
}

TEST(a_supervisor_that_fails_is_quoted)
{
    rig_create();
    settings.supervisor = "/usr/bin/true/missing";
    ASSERT_CONTAINS(rig_start(), "cannot open /usr/bin/true/missing");
    CU_ASSERT_EQUAL(error.code, ERROR_FAILED_PRECONDITION);

    /* This one refuses the flags, either before or after the driver has connected. */
    settings.supervisor = "/bin/sh";
    if (text_empty(rig_start())) {
        CU_ASSERT(rig_supervisor_ends());
        rig_join();
    }
    ASSERT_CONTAINS(error.message, "supervisor ended, saying: ");
    rig_finish();
}

TEST(a_stranger_with_the_recorded_pid_is_left_alone)
{
    rig_create();

    const char *boot =
        file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &test_arena, &error);
    forge_record(arena_printf(&test_arena, "%d 1 %s", getpid(), boot));
    ASSERT_TEXT(rig_join(), "the sandbox's supervisor was killed");
    CU_ASSERT(driver->type->stop(driver, &job, sandbox.id, &error) == 0);

    forge_record(arena_printf(&test_arena, "%d 1 another-boot\n", getpid()));
    ASSERT_CONTAINS(rig_join(), "the host was restarted");
    rig_finish();
}

static void
recreate_for_ever(void)
{
    for (;;) {
        rig_start();
        driver->type->delete (driver, &job, sandbox.id, &error);
        driver->type->create(driver, &job, &sandbox, &error);
    }
}

TEST(a_gateway_may_be_killed_at_any_moment)
{
    rig_create();

    for (int round = 0; round < 30; round++) {
        pid_t gateway = fork();

        CU_ASSERT_FATAL(gateway >= 0);
        if (gateway == 0)
            recreate_for_ever();
        usleep((useconds_t)unit_random(12000));
        kill(gateway, SIGKILL);
        waitpid(gateway, NULL, 0);

        CU_ASSERT(driver->type->create(driver, &job, &sandbox, &error) == 0);
        ASSERT_TEXT(rig_start(), "");
        CU_ASSERT(rig_says_hello());
        CU_ASSERT(driver->type->stop(driver, &job, sandbox.id, &error) == 0);
    }
    rig_finish();
}

TEST(missing_files_are_not_found_and_no_error_to_delete)
{
    rig_create();
    CU_ASSERT(rmdir(rig_file("files")) == 0);
    ASSERT_CONTAINS(rig_start(), "files are gone");
    CU_ASSERT_EQUAL(error.code, ERROR_NOT_FOUND);

    CU_ASSERT(driver->type->delete (driver, &job, sandbox.id, &error) == 0);
    rig_join();
    CU_ASSERT_EQUAL(error.code, ERROR_NOT_FOUND);
    CU_ASSERT(driver->type->delete (driver, &job, "..", &error) < 0);
    rig_finish();
}

TEST(the_probe_passes_where_sandboxes_start)
{
    struct driver_capabilities found;

    rig_create();
    driver->type->probe(driver, &job, &found);

    ASSERT_TEXT(found.checks[0].subject, "user namespaces");
    CU_ASSERT_EQUAL(found.checks[0].outcome, CHECK_PASSED);
    CU_ASSERT_FALSE(found.gpus);
    for (size_t i = 0; i < found.n_checks; i++)
        CU_ASSERT((found.checks[i].outcome == CHECK_PASSED) == (found.checks[i].remedy == NULL));
    rig_finish();
}

TEST(a_supervisor_that_only_its_owner_may_run_still_starts)
{
    cleanup_buffer struct buffer program = { 0 };

    rig_create();
    settings.supervisor = tree_path("supervisor");
    CU_ASSERT(file_read(AT_FDCWD, SUPERVISOR, 256 * MIB, &program, &error) == 0);
    CU_ASSERT(file_replace(settings.supervisor, program.data, program.size, 0700, &error) == 0);

    ASSERT_TEXT(rig_start(), "");
    CU_ASSERT(rig_says_hello());
    rig_finish();
}
