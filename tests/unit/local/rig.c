#include "tests/unit/local/rig.h"

#include <poll.h>

#include "base/file.h"
#include "base/random.h"
#include "drivers/local/layout.h"
#include "drivers/local/process.h"
#include "drivers/types.h"
#include "tests/unit/local/tree.h"
#include "tests/unit/unit.h"

#define PATIENCE_MS 10000

struct driver_settings settings;
struct driver *driver;
struct driver_job job;
struct driver_sandbox sandbox;
struct error error;

static struct driver_link connection = { .fd = -1 };

void
rig_open_driver(void)
{
    driver = driver_find("local", &error)->open(&settings, &error);
    CU_ASSERT_FATAL(driver != NULL);
}

/* The folder's path is longer than sun_path, and holds what mount options treat specially. */
void
rig_create(void)
{
    static char id[RANDOM_UUID_SIZE];
    const char *folder = tree_path(arena_printf(&test_arena, "a b,c:d/%0150d", 0));

    CU_ASSERT_FATAL(file_make_folders(AT_FDCWD, folder, 0700, &error) == 0);
    settings = (struct driver_settings){ .folder = folder, .supervisor = SUPERVISOR };
    rig_open_driver();

    random_uuid(id);
    sandbox = (struct driver_sandbox){ .id = id, .name = "test", .max_processes = 100 };
    CU_ASSERT_FATAL(driver->type->create(driver, &job, &sandbox, &error) == 0);
}

void
rig_finish(void)
{
    struct strings ids = { 0 };

    close_fd(&connection.fd);
    CU_ASSERT(driver->type->delete (driver, &job, sandbox.id, &error) == 0);
    CU_ASSERT(driver->type->list(driver, &job, &ids, &error) == 0 && ids.count == 0);
    driver->type->close(driver);
    arena_free(&job.arena);
}

const char *
rig_start(void)
{
    close_fd(&connection.fd);
    return driver->type->start(driver, &job, &sandbox, &connection, &error) < 0 ? error.message
                                                                                : "";
}

const char *
rig_join(void)
{
    close_fd(&connection.fd);
    return driver->type->join(driver, &job, &sandbox, &connection, &error) < 0 ? error.message : "";
}

static bool
becomes_readable(int fd)
{
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) == 1;
}

bool
rig_says_hello(void)
{
    char byte;

    return becomes_readable(connection.fd) && read(connection.fd, &byte, 1) == 1;
}

const char *
rig_file(const char *name)
{
    return arena_printf(&test_arena, "%s/" LOCAL_SANDBOXES "/%s/%s", settings.folder, sandbox.id,
                        name);
}

pid_t
rig_supervisor_pid(void)
{
    const char *record =
        file_read_text(AT_FDCWD, rig_file(LOCAL_PROCESS), KIB, &test_arena, &error);

    CU_ASSERT_FATAL(record != NULL);
    return (pid_t)strtol(record, NULL, 10);
}

bool
rig_supervisor_ends(void)
{
    cleanup_fd int folder = open(rig_file("."), O_PATH | O_CLOEXEC);
    cleanup_fd int pidfd = -1;

    return process_find(folder, &pidfd, &error) == PROCESS_ENDED || becomes_readable(pidfd);
}
