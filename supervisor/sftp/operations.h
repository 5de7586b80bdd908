/* What the files of this folder share: the operations, and the replies that they make. */
#pragma once

#include "supervisor/sftp/packet.h"

#define SFTP_MAX_HANDLES 256

enum sftp_reply {
    SFTP_VERSION = 2,
    SFTP_STATUS = 101,
    SFTP_HANDLE,
    SFTP_DATA,
    SFTP_NAME,
    SFTP_ATTRIBUTES,
    SFTP_EXTENDED_REPLY = 201,
};

/*
 * Returns 0, or -1 with errno, where ENODATA is the end of a file or folder. `reply` starts empty.
 * After a failure, or if it stays empty, the client gets a status instead.
 */
typedef int sftp_operation(const struct sftp_request *, struct buffer *reply);

/* handles.c */
sftp_operation sftp_open, sftp_open_folder, sftp_close, sftp_read, sftp_write, sftp_read_folder,
    sftp_stat_handle, sftp_change_handle, sftp_sync, sftp_limits;

/* paths.c */
sftp_operation sftp_stat, sftp_stat_link, sftp_change, sftp_remove, sftp_make_folder,
    sftp_remove_folder, sftp_resolve, sftp_rename, sftp_replace, sftp_read_link, sftp_make_link,
    sftp_make_hard_link, sftp_stat_file_system;

/* Sets attributes of the open file, or if `fd` is -1 of the path. */
int sftp_apply(int fd, const char *path, const struct sftp_attributes *);

/* reply.c. The first begins any reply; an error number of 0 is success. */
void sftp_begin_reply(struct buffer *reply, enum sftp_reply, uint32_t id);
void sftp_reply_status(struct buffer *reply, uint32_t id, int error_number);
void sftp_reply_attributes(struct buffer *reply, uint32_t id, const struct stat *);
void sftp_reply_path(struct buffer *reply, uint32_t id, const char *path);

/* One entry of an SFTP_NAME reply. `status` is NULL if it is not known. */
void sftp_put_entry(struct buffer *reply, const char *name, const struct stat *status);
