/* The operations that name their files. A relative path is taken from the working folder. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/statvfs.h>

#include "base/text.h"
#include "supervisor/sftp/operations.h"

static int
describe(const struct sftp_request *request, int flags, struct buffer *reply)
{
    struct stat status;

    if (fstatat(AT_FDCWD, request->path, &status, flags) < 0)
        return -1;
    sftp_reply_attributes(reply, request->id, &status);
    return 0;
}

int
sftp_stat(const struct sftp_request *request, struct buffer *reply)
{
    return describe(request, 0, reply);
}

int
sftp_stat_link(const struct sftp_request *request, struct buffer *reply)
{
    return describe(request, AT_SYMLINK_NOFOLLOW, reply);
}

int
sftp_apply(int fd, const char *path, const struct sftp_attributes *wanted)
{
    const struct timespec times[] = { { .tv_sec = wanted->accessed },
                                      { .tv_sec = wanted->modified } };
    mode_t mode = wanted->mode & ALLPERMS;
    off_t size = (off_t)wanted->size;
    int result = 0;

    if (wanted->present & SFTP_HAS_SIZE)
        result = fd < 0 ? truncate(path, size) : ftruncate(fd, size);
    if (result == 0 && (wanted->present & SFTP_HAS_MODE))
        result = fd < 0 ? chmod(path, mode) : fchmod(fd, mode);
    if (result == 0 && (wanted->present & SFTP_HAS_TIMES))
        result = fd < 0 ? utimensat(AT_FDCWD, path, times, 0) : futimens(fd, times);
    if (result == 0 && (wanted->present & SFTP_HAS_OWNER))
        result = fd < 0 ? chown(path, wanted->user, wanted->group)
                        : fchown(fd, wanted->user, wanted->group);
    return result;
}

int
sftp_change(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return sftp_apply(-1, request->path, &request->attributes);
}

int
sftp_remove(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return unlink(request->path);
}

int
sftp_make_folder(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    const struct sftp_attributes *attributes = &request->attributes;

    return mkdir(request->path,
                 attributes->present & SFTP_HAS_MODE ? attributes->mode & ALLPERMS : ACCESSPERMS);
}

int
sftp_remove_folder(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return rmdir(request->path);
}

/* Clients also resolve what they are about to make, so the last name may be missing. */
static char *
resolve(const char *path)
{
    cleanup_free char *for_folder = xstrdup(path);
    cleanup_free char *for_name = xstrdup(path);
    char *resolved = realpath(path, NULL);

    if (resolved != NULL || errno != ENOENT)
        return resolved;

    cleanup_free char *folder = realpath(dirname(for_folder), NULL);
    if (folder == NULL)
        return NULL;
    return xasprintf("%s/%s", text_equal(folder, "/") ? "" : folder, basename(for_name));
}

int
sftp_resolve(const struct sftp_request *request, struct buffer *reply)
{
    cleanup_free char *path = resolve(text_empty(request->path) ? "." : request->path);

    if (path == NULL)
        return -1;
    sftp_reply_path(reply, request->id, path);
    return 0;
}

int
sftp_rename(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return renameat2(AT_FDCWD, request->path, AT_FDCWD, request->second_path, RENAME_NOREPLACE);
}

int
sftp_replace(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return rename(request->path, request->second_path);
}

int
sftp_read_link(const struct sftp_request *request, struct buffer *reply)
{
    char target[PATH_MAX + 1] = "";

    if (readlink(request->path, target, PATH_MAX) < 0)
        return -1;
    sftp_reply_path(reply, request->id, target);
    return 0;
}

/* The target comes first, against the draft: OpenSSH has it so, and other clients follow. */
int
sftp_make_link(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return symlink(request->path, request->second_path);
}

int
sftp_make_hard_link(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return link(request->path, request->second_path);
}

int
sftp_stat_file_system(const struct sftp_request *request, struct buffer *reply)
{
    struct statvfs status;

    if (statvfs(request->path, &status) < 0)
        return -1;

    const uint64_t fields[] = {
        status.f_bsize,   status.f_frsize,
        status.f_blocks,  status.f_bfree,
        status.f_bavail,  status.f_files,
        status.f_ffree,   status.f_favail,
        status.f_fsid,    status.f_flag & (ST_RDONLY | ST_NOSUID),
        status.f_namemax,
    };
    sftp_begin_reply(reply, SFTP_EXTENDED_REPLY, request->id);
    for (size_t i = 0; i < COUNT(fields); i++)
        sftp_put_number(reply, fields[i], 8);
    return 0;
}
