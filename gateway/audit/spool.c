#include "gateway/audit/spool.h"

#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/log.h"
#include "proto/record.h"
#include "proto/wire.h"

#define MAX_FILE_SIZE (512 * MIB)

/* A file is a protobuf message whose only field is this one, a list of notes. */
#define FIELD_NOTES 1

struct half {
    int fd;
    size_t size; /* of its whole notes */
    uint64_t last_serial;
};

static struct {
    struct half halves[2];
    size_t current;
    bool is_failing;
} spool = { .halves = { { .fd = -1 }, { .fd = -1 } } };

static void
complain(const char *cause)
{
    if (!spool.is_failing)
        log_error(
            "cannot write the audit log's spool, so a crash would lose its newest records: %s",
            cause);
    spool.is_failing = true;
}

/* NULL at the end, which may be a note that was cut short. */
static const AuditNote *
read_note(struct slice *rest, struct arena *arena)
{
    struct slice after = *rest;
    struct record framed;
    struct error ignored;

    if (!record_read(&after, &framed) || framed.number != FIELD_NOTES || !record_is_bytes(&framed))
        return NULL;

    const AuditNote *note = wire_unpack(&audit_note__descriptor, framed.bytes, arena, &ignored);
    if (note != NULL)
        *rest = after;
    return note;
}

static uint64_t
first_serial(const struct buffer *contents)
{
    cleanup_arena struct arena arena = { 0 };
    const AuditNote *note = read_note(&(struct slice){ contents->data, contents->size }, &arena);

    return note == NULL ? 0 : note->serial;
}

static void
replay(struct half *half, const struct buffer *contents, void (*found)(const AuditNote *))
{
    cleanup_arena struct arena arena = { 0 };
    struct slice rest = { contents->data, contents->size };

    for (const AuditNote *note; (note = read_note(&rest, &arena)) != NULL; arena_free(&arena)) {
        half->last_serial = note->serial;
        found(note);
    }

    half->size = contents->size - rest.size;
    if (rest.size > 0 && ftruncate(half->fd, (off_t)half->size) < 0)
        complain(strerror(errno));
}

static int
open_half(size_t index, const char *folder, struct buffer *contents, struct error *error)
{
    cleanup_free char *path = xasprintf("%s/audit-%zu.spool", folder, index);
    int fd = spool.halves[index].fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_errno(error, "cannot lock %s, which another gateway may be using", path);
    return file_read(AT_FDCWD, path, MAX_FILE_SIZE, contents, error);
}

void
spool_open(const char *folder, void (*found)(const AuditNote *))
{
    cleanup_buffer struct buffer first = { 0 }, second = { 0 };
    const struct buffer *contents[] = { &first, &second };
    struct error error;

    if (open_half(0, folder, &first, &error) < 0 || open_half(1, folder, &second, &error) < 0) {
        complain(error.message);
        close_fd(&spool.halves[0].fd);
        close_fd(&spool.halves[1].fd);
        return;
    }

    spool.current = first_serial(&second) > first_serial(&first);
    replay(&spool.halves[!spool.current], contents[!spool.current], found);
    replay(&spool.halves[spool.current], contents[spool.current], found);
}

/* A note that is written in part is written over by the next. */
void
spool_write(const AuditNote *note)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer framed = { 0 };
    struct half *half = &spool.halves[spool.current];

    record_write_bytes(&framed, FIELD_NOTES, wire_pack(note, &arena));
    ssize_t written = pwrite(half->fd, framed.data, framed.size, (off_t)half->size);

    if (written != (ssize_t)framed.size) {
        complain(strerror(written < 0 ? errno : ENOSPC));
        return;
    }
    half->size += framed.size;
    half->last_serial = note->serial;
    spool.is_failing = false;
}

void
spool_turn(void)
{
    if (spool.halves[!spool.current].size == 0)
        spool.current = !spool.current;
}

void
spool_release(uint64_t serial)
{
    for (struct half *half = spool.halves; half < spool.halves + COUNT(spool.halves); half++) {
        if (half->size > 0 && half->last_serial <= serial && ftruncate(half->fd, 0) == 0)
            half->size = 0;
    }
}
