#include "gateway/egress/ocsf_file.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "gateway/loop.h"

#define PREFIX "openshell-ocsf."
#define DAY_MS (24 * 3600 * 1000)
#define DAYS_KEPT 3
#define MAX_FILE_SIZE (256 * MIB)
#define MAX_WAITING (8 * MIB)

static struct {
    const char *state_folder;
    struct buffer waiting;
    size_t dropped;
    bool is_writing;

    /* The worker's, while it writes. */
    struct buffer batch;
    bool is_failing;
} files;

void
ocsf_file_configure(const char *state_folder)
{
    files.state_folder = state_folder;
}

/* These sort by their day. */
static const char *
stem_of(int64_t wall_ms, struct arena *arena)
{
    char time[CLOCK_TEXT_SIZE];

    clock_format(wall_ms, time);
    return arena_printf(arena, PREFIX "%.*s", (int)strcspn(time, "T"), time);
}

static void
remove_old(const char *folder, struct arena *arena)
{
    const char *oldest = stem_of(clock_wall_ms() - (int64_t)(DAYS_KEPT - 1) * DAY_MS, arena);
    struct strings names = { 0 };
    struct error ignored;

    (void)file_list(AT_FDCWD, folder, arena, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        if (text_after(names.items[i], PREFIX) != NULL && strcmp(names.items[i], oldest) < 0)
            (void)unlink(arena_printf(arena, "%s/%s", folder, names.items[i]));
    }
}

static int
append(const struct buffer *lines, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *folder = arena_printf(&arena, "%s/ocsf", files.state_folder);
    const char *path = arena_printf(&arena, "%s/%s.log", folder, stem_of(clock_wall_ms(), &arena));
    struct stat file;

    if (file_make_folders(AT_FDCWD, folder, 0700, error) < 0)
        return -1;

    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || fstat(fd, &file) < 0)
        return error_errno(error, "cannot open %s", path);
    if (file.st_size == 0)
        remove_old(folder, &arena);

    if (file_write_all(fd, lines->data, lines->size) < 0) {
        error_errno(error, "cannot write %s", path);

        /* Half a line would spoil the next. */
        return ftruncate(fd, file.st_size) < 0 ? error_errno(error, "cannot mend %s", path) : -1;
    }
    if ((size_t)file.st_size + lines->size > MAX_FILE_SIZE &&
        rename(path, arena_printf(&arena, "%s.1", path)) < 0)
        return error_errno(error, "cannot rename %s", path);
    return 0;
}

static void
write_batch(UNUSED void *context)
{
    struct error error;
    bool has_failed = append(&files.batch, &error) < 0;

    if (has_failed && !files.is_failing)
        log_warn("OCSF records are being lost: %s", error.message);
    files.is_failing = has_failed;
    buffer_free(&files.batch);
}

static void
write_next(UNUSED void *context)
{
    if (files.dropped > 0)
        log_warn("%zu OCSF records were lost, since the disk is too slow", files.dropped);
    files.dropped = 0;

    files.is_writing = files.waiting.size > 0;
    if (!files.is_writing)
        return;

    files.batch = files.waiting;
    files.waiting = (struct buffer){ 0 };
    loop_work(write_batch, write_next, NULL);
}

void
ocsf_file_add(const char *line)
{
    if (files.waiting.size + strlen(line) >= MAX_WAITING) {
        files.dropped++;
        return;
    }

    buffer_printf(&files.waiting, "%s\n", line);
    if (!files.is_writing)
        write_next(NULL);
}
