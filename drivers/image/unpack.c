#include "drivers/image/unpack.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "drivers/image/beneath.h"
#include "drivers/image/digest.h"
#include "drivers/image/whiteout.h"
#include "drivers/libarchive.h"

#define READ_SIZE (256 * KIB)

/* No set-id bits. */
#define KEPT_MODE (S_ISVTX | ACCESSPERMS)

/* One reader only decompresses, so that the tar can be hashed on its way to the other. */
struct reader {
    struct unpacking *target;
    struct archive *decompressor;
    struct archive *tar;
    struct digest digest;
    uint64_t decompressed;
    bool has_ended;

    struct whiteouts whiteouts;
    bool is_lowest;

    struct error *error;
    bool has_failed; /* a callback has filled the error */
};

/* A path, cut before its last name. For the root itself that is "". */
struct place {
    const char *folder;
    const char *name;
};

static void
close_reader(struct reader *reader)
{
    libarchive.read_free(reader->tar);
    libarchive.read_free(reader->decompressor);
    digest_free(&reader->digest);
    whiteouts_free(&reader->whiteouts);
}

static int
damaged(struct reader *reader, struct archive *archive)
{
    const char *reason = libarchive.error_string(archive);

    if (!reader->has_failed)
        error_set(reader->error, ERROR_DATA_LOSS, "it is corrupt, or not a tar archive: %s",
                  reason != NULL ? reason : "it cannot be decompressed");
    reader->has_failed = true;
    return -1;
}

static int
check_limits(const struct unpacking *target, uint64_t bytes, struct error *error)
{
    if (target->cancelled != NULL && *target->cancelled)
        return error_set(error, ERROR_CANCELLED, "cancelled");
    if (target->entries > UNPACK_MAX_ENTRIES || bytes > UNPACK_MAX_BYTES)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "it is over the limit of %d files or %ju GiB", UNPACK_MAX_ENTRIES,
                         (uintmax_t)(UNPACK_MAX_BYTES >> 30));
    return 0;
}

static la_ssize_t
decompress(UNUSED struct archive *tar, void *context, const void **data)
{
    struct reader *reader = context;
    la_int64_t offset;
    size_t size = 0;

    if (check_limits(reader->target, reader->decompressed, reader->error) < 0) {
        reader->has_failed = true;
        return -1;
    }
    if (reader->has_ended)
        return 0;

    int result = libarchive.read_data_block(reader->decompressor, data, &size, &offset);
    reader->has_ended = result == ARCHIVE_EOF;
    if (result != ARCHIVE_OK)
        return reader->has_ended ? 0 : damaged(reader, reader->decompressor);

    digest_add(&reader->digest, *data, size);
    reader->decompressed += size;
    return (la_ssize_t)size;
}

static int
open_reader(struct reader *reader, int fd)
{
    struct archive *decompressor = reader->decompressor = must_allocate(libarchive.read_new());
    struct archive *tar = reader->tar = must_allocate(libarchive.read_new());
    struct archive_entry *entry;

    libarchive.read_support_filter_gzip(decompressor);
    libarchive.read_support_filter_zstd(decompressor);
    libarchive.read_support_filter_xz(decompressor);
    libarchive.read_support_filter_bzip2(decompressor);
    libarchive.read_support_format_raw(decompressor);
    libarchive.read_support_format_empty(decompressor);
    if (libarchive.read_open_fd(decompressor, fd, READ_SIZE) != ARCHIVE_OK)
        return damaged(reader, decompressor);

    int result = libarchive.read_next_header(decompressor, &entry);
    reader->has_ended = result == ARCHIVE_EOF;
    if (result != ARCHIVE_OK && !reader->has_ended)
        return damaged(reader, decompressor);

    libarchive.read_support_format_tar(tar);
    libarchive.read_support_format_empty(tar);
    if (libarchive.read_open(tar, reader, NULL, decompress, NULL) != ARCHIVE_OK)
        return damaged(reader, tar);
    return 0;
}

static int
find_place(const char *path, struct arena *arena, struct place *place, struct error *error)
{
    *place = (struct place){ "", "" };
    if (path == NULL || strlen(path) >= PATH_MAX)
        return error_set(error, ERROR_FAILED_PRECONDITION, "the path is missing or too long");

    char *folder = arena_alloc(arena, strlen(path) + 2, 1), *end = folder;
    for (char *rest = arena_strdup(arena, path), *name; (name = strsep(&rest, "/")) != NULL;) {
        if (text_equal(name, ".."))
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "a path with \"..\" could lead outside the image");
        if (text_empty(name) || text_equal(name, "."))
            continue;

        if (!text_empty(place->name))
            end = stpcpy(stpcpy(end, "/"), place->name);
        *place = (struct place){ folder, name };
    }
    return 0;
}

static int
write_contents(struct reader *reader, int fd, la_int64_t length)
{
    la_int64_t offset, end = 0;
    const void *data;
    size_t size;

    for (int result; (result = libarchive.read_data_block(reader->tar, &data, &size, &offset)) !=
                     ARCHIVE_EOF;) {
        if (result != ARCHIVE_OK)
            return damaged(reader, reader->tar);

        /* The pieces of a sparse file have holes between them, and perhaps behind. */
        if ((offset != end && lseek(fd, offset, SEEK_SET) < 0) ||
            file_write_all(fd, data, size) < 0)
            return error_errno(reader->error, "cannot write it");
        end = offset + (la_int64_t)size;
    }

    if (end < length && ftruncate(fd, length) < 0)
        return error_errno(reader->error, "cannot write it");
    return 0;
}

static int
make_file(struct reader *reader, struct archive_entry *entry, int folder, const char *name)
{
    struct unpacking *target = reader->target;
    la_int64_t length = MAX(libarchive.entry_size(entry), 0);

    target->bytes += (uint64_t)length;
    if (check_limits(target, target->bytes, reader->error) < 0)
        return -1;

    cleanup_fd int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(reader->error, "cannot make it");
    return write_contents(reader, fd, length);
}

static int
make_hard_link(struct reader *reader, const char *path, struct arena *arena, int folder,
               const char *name)
{
    struct place old;

    if (find_place(path, arena, &old, reader->error) < 0)
        return -1;

    cleanup_fd int old_folder = beneath_open(reader->target->root, old.folder, O_PATH);
    if (old_folder < 0 || linkat(old_folder, old.name, folder, name, 0) < 0)
        return error_errno(reader->error, "cannot link it to %.300s in the image", path);
    return 0;
}

/* The entry was just made, or found to be a folder, so the mode is never set through a link. */
static int
set_attributes(const struct reader *reader, struct archive_entry *entry, int folder,
               const char *name)
{
    const struct timespec time = { .tv_sec = libarchive.entry_mtime(entry) };
    const struct timespec times[] = { time, time };
    mode_t type = libarchive.entry_filetype(entry);
    mode_t mode = (libarchive.entry_perm(entry) & KEPT_MODE) | (type == AE_IFDIR ? S_IRWXU : 0);
    const struct unpacking *target = reader->target;

    if (fchownat(folder, name, target->owner, target->group, AT_SYMLINK_NOFOLLOW) < 0 ||
        (type != AE_IFLNK && fchmodat(folder, name, mode, 0) < 0) ||
        utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(reader->error, "cannot set its owner, mode and time");
    return 0;
}

static int
make_entry(struct reader *reader, struct archive_entry *entry, struct arena *arena, int folder,
           const char *name)
{
    const char *hard_link = libarchive.entry_hardlink(entry);
    const char *soft_link = libarchive.entry_symlink(entry);
    mode_t type = hard_link != NULL ? 0 : libarchive.entry_filetype(entry);
    struct stat old;

    /* Folders merge. All else replaces what is there. */
    if (fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0) {
        if (type == AE_IFDIR && S_ISDIR(old.st_mode))
            return set_attributes(reader, entry, folder, name);
        if (file_remove_tree(folder, name, reader->error) < 0)
            return -1;
    }

    if (hard_link != NULL)
        return make_hard_link(reader, hard_link, arena, folder, name);
    if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK)
        return 0;

    if (type == AE_IFREG && make_file(reader, entry, folder, name) < 0)
        return -1;
    if ((type == AE_IFDIR && mkdirat(folder, name, S_IRWXU) < 0) ||
        (type == AE_IFLNK && symlinkat(soft_link != NULL ? soft_link : "", folder, name) < 0))
        return error_errno(reader->error, "cannot make it");
    return set_attributes(reader, entry, folder, name);
}

static int
unpack_entry(struct reader *reader, struct archive_entry *entry)
{
    cleanup_arena struct arena arena = { 0 };
    struct unpacking *target = reader->target;
    struct error *error = reader->error;
    struct place place;

    target->entries++;
    if (check_limits(target, target->bytes, error) < 0 ||
        find_place(libarchive.entry_pathname(entry), &arena, &place, error) < 0)
        return -1;
    if (text_empty(place.name))
        return 0;

    cleanup_fd int folder =
        beneath_make_folders(target->root, place.folder, target->owner, target->group);
    if (folder < 0)
        return error_errno(error, "cannot make its folder");

    /* The lowest layer, usually the largest, has nothing to hide and need keep no account. */
    if (whiteout_is_named(place.name))
        return reader->is_lowest ? 0
                                 : whiteouts_apply(&reader->whiteouts, folder, place.name, error);
    if (!reader->is_lowest && whiteouts_spare(&reader->whiteouts, folder, place.name, error) < 0)
        return -1;
    return make_entry(reader, entry, &arena, folder, place.name);
}

int
unpack(struct unpacking *target, int fd, const char *digest, struct error *error)
{
    if (libarchive_load(error) < 0)
        return -1;

    CLEANUP(close_reader)
    struct reader reader = {
        .target = target,
        .digest = digest_start(digest),
        .is_lowest = target->entries == 0,
        .error = error,
    };
    struct archive_entry *entry;

    if (open_reader(&reader, fd) < 0)
        return -1;

    /* A name that is not ASCII earns a warning, and comes through as the bytes that it is. */
    for (int result; (result = libarchive.read_next_header(reader.tar, &entry)) != ARCHIVE_EOF;) {
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return damaged(&reader, reader.tar);

        if (unpack_entry(&reader, entry) < 0) {
            const char *path = libarchive.entry_pathname(entry);

            return error_wrap(error, "%.300s", path != NULL ? path : "an entry");
        }
    }

    /* The padding counts towards the digest too. */
    for (const void *padding; !reader.has_ended;) {
        if (decompress(NULL, &reader, &padding) < 0)
            return -1;
    }
    return digest == NULL ? 0 : digest_verify(&reader.digest, digest, error);
}
