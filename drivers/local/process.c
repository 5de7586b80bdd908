#include "drivers/local/process.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "drivers/local/layout.h"

#define END_TIMEOUT_MS 30000
#define MAX_TEXT (4 * KIB)

/* In /proc/PID/stat, counting from 0 at the first field after the program's name. */
#define START_TIME_FIELD 19

/* The words of a record. */
enum {
    PID,
    START_TIME,
    BOOT_ID,
    N_WORDS
};

/* The record that `process`, a name in /proc, would write now. */
static char *
describe(struct arena *arena, const char *process, struct error *error)
{
    const char *path = arena_printf(arena, "/proc/%s/stat", process);
    const char *boot_id =
        file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", MAX_TEXT, arena, error);
    const char *status =
        boot_id == NULL ? NULL : file_read_text(AT_FDCWD, path, MAX_TEXT, arena, error);

    if (status == NULL)
        return NULL;

    /* The name may hold spaces and brackets of its own. */
    const char *name_end = strrchr(status, ')');
    struct strings fields = text_split(arena, name_end == NULL ? "" : name_end + 2, ' ');
    if (fields.count <= START_TIME_FIELD) {
        error_set(error, ERROR_INTERNAL, "%s has no start time", path);
        return NULL;
    }
    return arena_printf(arena, "%.*s %s %s", (int)strcspn(status, " "), status,
                        fields.items[START_TIME_FIELD], boot_id);
}

int
process_record(int folder, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *record = describe(&arena, "self", error);

    if (record == NULL)
        return -1;

    cleanup_fd int fd =
        openat(folder, LOCAL_PROCESS, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || file_write_all(fd, record, strlen(record)) < 0)
        return error_errno(error, "cannot record the sandbox's process");
    return 0;
}

bool
process_has_ended(int pidfd, int timeout_ms)
{
    struct pollfd end = { .fd = pidfd, .events = POLLIN };

    return TEMP_FAILURE_RETRY(poll(&end, 1, timeout_ms)) == 1;
}

static int
fate_of(struct arena *arena, const struct strings *record, struct error *error)
{
    const char *own = describe(arena, "self", error);

    if (own == NULL)
        return -1;
    return strstr(own, record->items[BOOT_ID]) != NULL ? PROCESS_ENDED : PROCESS_OF_EARLIER_BOOT;
}

int
process_find(int folder, int *pidfd, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *record = file_read_text(folder, LOCAL_PROCESS, MAX_TEXT, &arena, error);
    uint64_t pid;

    if (record == NULL)
        return error->number == ENOENT ? PROCESS_UNRECORDED : -1;

    /* A record is left unfinished only by a process that died writing it, or by a power cut. */
    struct strings words = text_split(&arena, record, ' ');
    if (words.count != N_WORDS || number_parse(words.items[PID], 1, INT32_MAX, &pid, error) < 0)
        return PROCESS_ENDED;

    /* Open first, compare second: if the pid is still ours then, it was ours at the open too. */
    cleanup_fd int fd = (int)syscall(SYS_pidfd_open, (pid_t)pid, 0);
    if (fd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
        return error_errno(error, "cannot open the sandbox's process");
    if (fd < 0)
        return fate_of(&arena, &words, error);

    const char *present = describe(&arena, words.items[PID], error);
    if (present == NULL && error->number != ENOENT && error->number != ESRCH)
        return -1;
    if (present == NULL || !text_equal(present, record) || process_has_ended(fd, 0))
        return fate_of(&arena, &words, error);

    *pidfd = take_fd(&fd);
    return PROCESS_RUNNING;
}

int
process_end(int folder, struct error *error)
{
    cleanup_fd int pidfd = -1;
    int state = process_find(folder, &pidfd, error);

    if (state < 0)
        return -1;

    /* The first process of a pid namespace takes the others with it, and ends after them. */
    if (state == PROCESS_RUNNING) {
        if (syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
            return error_errno(error, "cannot kill the sandbox's process");
        if (!process_has_ended(pidfd, END_TIMEOUT_MS))
            return error_set(error, ERROR_UNAVAILABLE,
                             "the sandbox's processes still run %d s after being killed; one may "
                             "be waiting for a disk that does not answer",
                             END_TIMEOUT_MS / 1000);
    }

    if (unlinkat(folder, LOCAL_PROCESS, 0) < 0 && errno != ENOENT)
        return error_errno(error, "cannot remove the record of the sandbox's process");
    return 0;
}
