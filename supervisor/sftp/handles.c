/* The operations on open files and folders. A handle is an index into one table. */
#include <dirent.h>
#include <fcntl.h>

#include "supervisor/sftp/operations.h"

#define ENTRIES_AT_ONCE 100

enum {
    OPEN_READ = 1,
    OPEN_WRITE = 2,
    OPEN_APPEND = 4,
    OPEN_CREATE = 8,
    OPEN_TRUNCATE = 16,
    OPEN_EXCLUSIVE = 32,
};

static struct handle {
    bool is_open;
    int fd;
    DIR *folder; /* owns the descriptor, unless it is NULL */
} handles[SFTP_MAX_HANDLES];

/* The kernel refuses the descriptor of a handle that is not open. */
static struct handle
handle_of(const struct sftp_request *request)
{
    if (request->handle >= COUNT(handles) || !handles[request->handle].is_open)
        return (struct handle){ .fd = -1 };
    return handles[request->handle];
}

static int
open_handle(const struct sftp_request *request, int flags, mode_t mode, struct buffer *reply)
{
    size_t index = 0;

    while (index < COUNT(handles) && handles[index].is_open)
        index++;
    if (index == COUNT(handles)) {
        errno = EMFILE;
        return -1;
    }

    /* A named pipe must not keep us waiting. */
    cleanup_fd int fd = open(request->path, flags | O_NONBLOCK | O_NOCTTY, mode);
    DIR *folder = NULL;
    if (fd < 0 || ((flags & O_DIRECTORY) != 0 && (folder = fdopendir(fd)) == NULL))
        return -1;

    handles[index] = (struct handle){ true, take_fd(&fd), folder };
    sftp_begin_reply(reply, SFTP_HANDLE, request->id);
    sftp_put_number(reply, 4, 4);
    sftp_put_number(reply, index, 4);
    return 0;
}

int
sftp_open(const struct sftp_request *request, struct buffer *reply)
{
    const struct sftp_attributes *attributes = &request->attributes;
    uint32_t wanted = request->number;
    int flags = O_RDONLY;

    if (wanted & OPEN_WRITE)
        flags = wanted & OPEN_READ ? O_RDWR : O_WRONLY;
    flags |= (wanted & OPEN_APPEND ? O_APPEND : 0) | (wanted & OPEN_CREATE ? O_CREAT : 0) |
             (wanted & OPEN_TRUNCATE ? O_TRUNC : 0) | (wanted & OPEN_EXCLUSIVE ? O_EXCL : 0);

    mode_t mode = attributes->present & SFTP_HAS_MODE ? attributes->mode & ALLPERMS : DEFFILEMODE;
    return open_handle(request, flags, mode, reply);
}

int
sftp_open_folder(const struct sftp_request *request, struct buffer *reply)
{
    return open_handle(request, O_RDONLY | O_DIRECTORY, 0, reply);
}

int
sftp_close(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    struct handle handle = handle_of(request);

    if (handle.is_open)
        handles[request->handle].is_open = false;
    return handle.folder != NULL ? closedir(handle.folder) : close(handle.fd);
}

int
sftp_read(const struct sftp_request *request, struct buffer *reply)
{
    size_t size = MIN(request->number, SFTP_MAX_DATA);

    sftp_begin_reply(reply, SFTP_DATA, request->id);
    size_t position = reply->size;
    sftp_put_number(reply, 0, 4);

    ssize_t got =
        pread(handle_of(request).fd, buffer_reserve(reply, size), size, (off_t)request->offset);
    if (got == 0 && size > 0)
        errno = ENODATA;
    if (got < 0 || (got == 0 && size > 0))
        return -1;

    buffer_commit(reply, (size_t)got);
    sftp_set_number(reply, position, (size_t)got);
    return 0;
}

int
sftp_write(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    for (size_t done = 0; done < request->data.size;) {
        ssize_t written = pwrite(handle_of(request).fd, request->data.data + done,
                                 request->data.size - done, (off_t)(request->offset + done));

        if (written <= 0)
            return -1;
        done += (size_t)written;
    }
    return 0;
}

int
sftp_read_folder(const struct sftp_request *request, struct buffer *reply)
{
    struct handle handle = handle_of(request);
    size_t count = 0;

    if (handle.folder == NULL) {
        errno = EBADF;
        return -1;
    }

    sftp_begin_reply(reply, SFTP_NAME, request->id);
    size_t position = reply->size;
    sftp_put_number(reply, 0, 4);

    for (; count < ENTRIES_AT_ONCE; count++) {
        struct stat status;

        /* At the end, readdir leaves this as it is. */
        errno = ENODATA;
        const struct dirent *entry = readdir(handle.folder);
        if (entry == NULL)
            break;

        bool is_known = fstatat(handle.fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        sftp_put_entry(reply, entry->d_name, is_known ? &status : NULL);
    }

    sftp_set_number(reply, position, count);
    return count > 0 ? 0 : -1;
}

int
sftp_stat_handle(const struct sftp_request *request, struct buffer *reply)
{
    struct stat status;

    if (fstat(handle_of(request).fd, &status) < 0)
        return -1;
    sftp_reply_attributes(reply, request->id, &status);
    return 0;
}

int
sftp_change_handle(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return sftp_apply(handle_of(request).fd, "", &request->attributes);
}

int
sftp_sync(const struct sftp_request *request, UNUSED struct buffer *reply)
{
    return fsync(handle_of(request).fd);
}

int
sftp_limits(const struct sftp_request *request, struct buffer *reply)
{
    const uint64_t limits[] = { SFTP_MAX_PACKET, SFTP_MAX_DATA, SFTP_MAX_DATA, SFTP_MAX_HANDLES };

    sftp_begin_reply(reply, SFTP_EXTENDED_REPLY, request->id);
    for (size_t i = 0; i < COUNT(limits); i++)
        sftp_put_number(reply, limits[i], 8);
    return 0;
}
