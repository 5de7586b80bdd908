/* Libraries: files */
#include <assert.h>
#include <ftw.h>
#include <limits.h>

#include "base/file.h"
#include "base/text.h"
#include "files/receive.h"

#define ENTRY_SIZE 4
#define MAX_ENTRIES 16

static void
unpack_batches(const uint8_t *data, size_t size)
{
    cleanup_buffer struct buffer input = { 0 };
    cleanup_arena struct arena arena = { 0 };
    FileBatch *batch;
    struct error error;

    buffer_append(&input, data, size);
    while (batch_unpack(&input, &arena, &batch, &error) > 0) {
        for (size_t i = 0; i < batch->n_entries; i++) {
            const char *padded = arena_printf(&arena, "/%s/", batch->entries[i]->path);
            bool strays = strstr(padded, "//") || strstr(padded, "/./") || strstr(padded, "/../");

            assert(batch_path_is_plain(batch->entries[i]->path) == !strays);
        }
    }
}

/* Paths come from lists, so that even a receiver that obeys them all stays within `outside`. */
static FileEntry
make_entry(const uint8_t bytes[ENTRY_SIZE], const char *outside, struct arena *arena)
{
    const char *beside = arena_printf(arena, "%s/beside", outside);
    const char *absent = arena_printf(arena, "%s/absent", beside);
    const char *overlong = arena_printf(arena, "a/%0*d", NAME_MAX + 1, 0);
    const char *const paths[] = { "a",  "b",  "a/a", "a/b",  "a/b/a", "b/a",    "",     ".",
                                  "..", "a/", "./a", "a//b", "../b",  "a/../b", absent, overlong };
    const char *const targets[] = { "", "a", "b", beside, absent };
    FileEntry entry = FILE_ENTRY__INIT;

    entry.path = paths[bytes[0] % COUNT(paths)];
    entry.link_target = targets[bytes[0] / COUNT(paths) % COUNT(targets)];
    entry.kind = bytes[1] % 5;
    entry.more = bytes[1] & 16;
    entry.error = bytes[1] >= 240 ? "io_error" : "";
    entry.data = (ProtobufCBinaryData){ ENTRY_SIZE, (uint8_t *)bytes };
    entry.modified_ns = bytes[2] - 128;
    entry.mode = (uint32_t)bytes[2] << 8 | bytes[3];
    if (bytes[1] & 32)
        entry.optional_mode_case = FILE_ENTRY__OPTIONAL_MODE_MODE;
    return entry;
}

/* No file is left half written, or runs as its owner. */
static int
check_file(const char *path, const struct stat *status, int kind, UNUSED struct FTW *position)
{
    assert(strstr(path, "/.nacre-") == NULL);
    assert(kind != FTW_F || (status->st_mode & ALLPERMS & ~(mode_t)ACCESSPERMS) == 0);
    return 0;
}

static void
receive_entries(const uint8_t *data, size_t count)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_batcher struct batcher failures = { .stopped = true };
    char outside[] = "/tmp/nacre-fuzz-XXXXXX";
    struct strings names = { 0 };
    struct error error;
    struct stat status;

    assert(mkdtemp(outside) != NULL);
    const char *beside = arena_printf(&arena, "%s/beside", outside);
    assert(mkdir(beside, 0700) == 0);
    assert(utimensat(AT_FDCWD, beside, (struct timespec[2]){ 0 }, 0) == 0);

    struct receiver *receiver = receiver_open(arena_printf(&arena, "%s/root", outside), &failures);
    assert(receiver != NULL);
    for (size_t i = 0; i < count; i++) {
        FileEntry entry = make_entry(data + i * ENTRY_SIZE, outside, &arena);

        receiver_take(receiver, &entry);
    }
    receiver_close(receiver);

    assert(stat(beside, &status) == 0 && (status.st_mode & ACCESSPERMS) == 0700);
    assert(status.st_mtim.tv_sec == 0 && status.st_mtim.tv_nsec == 0);
    assert(file_list(AT_FDCWD, outside, &arena, &names, &error) == 0 && names.count == 2);
    (void)nftw(outside, check_file, 8, FTW_PHYS);
    assert(file_remove_tree(AT_FDCWD, outside, &error) == 0);
}

/* The disk is slow, so only inputs that start with 1, as no batch does, are entries to write. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0 && data[0] == 1)
        receive_entries(data + 1, MIN((size - 1) / ENTRY_SIZE, MAX_ENTRIES));
    else
        unpack_batches(data, size);
    return 0;
}
