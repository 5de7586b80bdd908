/* The real driver, launcher and supervisor. What commands see is tested end to end. */
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "drivers/driver.h"
#include "drivers/local/process.h"
#include "tests/unit/local/tree.h"
#include "tests/unit/unit.h"

#define PATIENCE_MS 10000

static struct driver_settings settings;
static struct driver *driver;
static struct driver_job job;
static struct driver_sandbox sandbox;
static struct driver_link connection = { .fd = -1 };
static struct error error;
static char id[RANDOM_UUID_SIZE];

static void
open_driver(void)
{
    driver = driver_find("local", &error)->open(&settings, &error);
    CU_ASSERT_FATAL(driver != NULL);
}

/* The folder's path is longer than sun_path, and holds what mount options treat specially. */
static void
create(const char *supervisor)
{
    const char *folder = tree_path(arena_printf(&test_arena, "a b,c:d/%0150d", 0));

    CU_ASSERT_FATAL(file_make_folders(AT_FDCWD, folder, 0700, &error) == 0);
    settings = (struct driver_settings){ .folder = folder, .supervisor = supervisor };
    open_driver();

    random_uuid(id);
    sandbox = (struct driver_sandbox){ .id = id, .name = "test", .max_processes = 100 };
    CU_ASSERT_FATAL(driver->type->create(driver, &job, &sandbox, &error) == 0);
}

static void
finish(void)
{
    struct strings ids = { 0 };

    close_fd(&connection.fd);
    CU_ASSERT(driver->type->delete (driver, &job, id, &error) == 0);
    CU_ASSERT(driver->type->list(driver, &job, &ids, &error) == 0 && ids.count == 0);
    driver->type->close(driver);
    arena_free(&job.arena);
}

/* These two return "" or the error's message. */
static const char *
start(void)
{
    close_fd(&connection.fd);
    return driver->type->start(driver, &job, &sandbox, &connection, &error) < 0 ? error.message
                                                                                : "";
}

static const char *
join(void)
{
    close_fd(&connection.fd);
    return driver->type->join(driver, &job, &sandbox, &connection, &error) < 0 ? error.message : "";
}

static bool
becomes_readable(int fd)
{
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) == 1;
}

static bool
says_hello(void)
{
    char byte;

    return becomes_readable(connection.fd) && read(connection.fd, &byte, 1) == 1;
}

static const char *
own_file(const char *name)
{
    return arena_printf(&test_arena, "%s/sandboxes/%s/%s", settings.folder, id, name);
}

static const char *
record(void)
{
    return file_read_text(AT_FDCWD, own_file("process"), KIB, &test_arena, &error);
}

static void
forge_record(const char *text)
{
    CU_ASSERT(file_replace(own_file("process"), text, strlen(text), 0600, &error) == 0);
}

static pid_t
supervisor_pid(void)
{
    return (pid_t)strtol(record(), NULL, 10);
}

/* -1 if it is not running. */
static int
open_supervisor(void)
{
    cleanup_fd int folder = open(own_file("."), O_PATH | O_CLOEXEC);
    int pidfd = -1;

    CU_ASSERT(process_find(folder, &pidfd, &error) >= 0);
    return pidfd;
}

TEST(another_gateway_finds_the_same_supervisor)
{
    create(SUPERVISOR);
    ASSERT_TEXT(join(), "the sandbox is not running");
    ASSERT_TEXT(start(), "");
    CU_ASSERT(says_hello());

    const char *first = record();
    driver->type->close(driver);
    open_driver();

    ASSERT_TEXT(join(), "");
    CU_ASSERT(says_hello());
    CU_ASSERT(driver->type->create(driver, &job, &sandbox, &error) == 0);
    ASSERT_TEXT(start(), "");
    ASSERT_TEXT(record(), first);
    finish();
}

TEST(the_supervisor_has_no_privilege)
{
    create(SUPERVISOR);
    ASSERT_TEXT(start(), "");

    const char *path = arena_printf(&test_arena, "/proc/%d/status", supervisor_pid());
    const char *status = file_read_text(AT_FDCWD, path, MIB, &test_arena, &error);
    CU_ASSERT_FATAL(status != NULL);
    ASSERT_CONTAINS(status, "CapPrm:\t0000000000000000\n");
    ASSERT_CONTAINS(status, "CapBnd:\t0000000000000000\n");
    ASSERT_CONTAINS(status, "NoNewPrivs:\t1\n");
    CU_ASSERT(strstr(status, "Uid:\t0") == NULL);
    finish();
}

TEST(a_killed_supervisor_is_reported_and_can_be_started_again)
{
    create(SUPERVISOR);
    ASSERT_TEXT(start(), "");

    cleanup_fd int pidfd = open_supervisor();
    CU_ASSERT_FATAL(pidfd >= 0);
    kill(supervisor_pid(), SIGKILL);
    CU_ASSERT(becomes_readable(pidfd));

    ASSERT_TEXT(join(), "the sandbox's supervisor was killed");
    ASSERT_TEXT(start(), "");
    CU_ASSERT(says_hello());
    finish();
}

TEST(a_supervisor_that_fails_is_quoted)
{
    create("/usr/bin/true/missing");
    ASSERT_CONTAINS(start(), "cannot open /usr/bin/true/missing");
    CU_ASSERT_EQUAL(error.code, ERROR_FAILED_PRECONDITION);

    /* This one refuses the flags, either before or after the driver has connected. */
    settings.supervisor = "/bin/sh";
    if (text_empty(start())) {
        cleanup_fd int pidfd = open_supervisor();

        CU_ASSERT(pidfd < 0 || becomes_readable(pidfd));
        join();
    }
    ASSERT_CONTAINS(error.message, "supervisor ended, saying: ");
    finish();
}

TEST(a_stranger_with_the_recorded_pid_is_left_alone)
{
    create(SUPERVISOR);

    const char *boot =
        file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &test_arena, &error);
    forge_record(arena_printf(&test_arena, "%d 1 %s", getpid(), boot));
    ASSERT_TEXT(join(), "the sandbox's supervisor was killed");
    CU_ASSERT(driver->type->stop(driver, &job, id, &error) == 0);

    forge_record(arena_printf(&test_arena, "%d 1 another-boot\n", getpid()));
    ASSERT_CONTAINS(join(), "the host was restarted");
    finish();
}

TEST(a_gateway_may_be_killed_at_any_moment)
{
    create(SUPERVISOR);

    for (int round = 0; round < 30; round++) {
        pid_t gateway = fork();

        CU_ASSERT_FATAL(gateway >= 0);
        while (gateway == 0) {
            start();
            driver->type->delete (driver, &job, id, &error);
            driver->type->create(driver, &job, &sandbox, &error);
        }
        usleep((useconds_t)unit_random(12000));
        kill(gateway, SIGKILL);
        waitpid(gateway, NULL, 0);

        CU_ASSERT(driver->type->create(driver, &job, &sandbox, &error) == 0);
        ASSERT_TEXT(start(), "");
        CU_ASSERT(says_hello());
        CU_ASSERT(driver->type->stop(driver, &job, id, &error) == 0);
    }
    finish();
}

TEST(missing_files_are_not_found_and_no_error_to_delete)
{
    create(SUPERVISOR);
    CU_ASSERT(rmdir(own_file("files")) == 0);
    ASSERT_CONTAINS(start(), "files are gone");
    CU_ASSERT_EQUAL(error.code, ERROR_NOT_FOUND);

    CU_ASSERT(driver->type->delete (driver, &job, id, &error) == 0);
    join();
    CU_ASSERT_EQUAL(error.code, ERROR_NOT_FOUND);
    CU_ASSERT(driver->type->delete (driver, &job, "..", &error) < 0);
    finish();
}

TEST(the_probe_passes_where_sandboxes_start)
{
    struct driver_capabilities found;

    create(SUPERVISOR);
    driver->type->probe(driver, &job, &found);

    ASSERT_TEXT(found.checks[0].subject, "user namespaces");
    CU_ASSERT_EQUAL(found.checks[0].outcome, CHECK_PASSED);
    CU_ASSERT_FALSE(found.gpus);
    for (size_t i = 0; i < found.n_checks; i++)
        CU_ASSERT((found.checks[i].outcome == CHECK_PASSED) == (found.checks[i].remedy == NULL));
    finish();
}
