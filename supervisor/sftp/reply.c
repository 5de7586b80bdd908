#include <string.h>
#include <time.h>

#include "supervisor/sftp/operations.h"

enum status {
    STATUS_OK,
    STATUS_END,
    STATUS_NO_SUCH_FILE,
    STATUS_PERMISSION_DENIED,
    STATUS_FAILURE,
    STATUS_BAD_MESSAGE,
    STATUS_UNSUPPORTED = 8,
};

static const struct {
    int number;
    enum status status;
} statuses[] = {
    { 0, STATUS_OK },
    { ENODATA, STATUS_END },
    { ENOENT, STATUS_NO_SUCH_FILE },
    { ENOTDIR, STATUS_NO_SUCH_FILE },
    { EACCES, STATUS_PERMISSION_DENIED },
    { EPERM, STATUS_PERMISSION_DENIED },
    { EROFS, STATUS_PERMISSION_DENIED },
    { EBADMSG, STATUS_BAD_MESSAGE },
    { ENOSYS, STATUS_UNSUPPORTED },
};

void
sftp_begin_reply(struct buffer *reply, enum sftp_reply type, uint32_t id)
{
    sftp_put_number(reply, type, 1);
    sftp_put_number(reply, id, 4);
}

void
sftp_reply_status(struct buffer *reply, uint32_t id, int error_number)
{
    enum status status = STATUS_FAILURE;

    for (size_t i = 0; i < COUNT(statuses); i++) {
        if (statuses[i].number == error_number)
            status = statuses[i].status;
    }

    sftp_begin_reply(reply, SFTP_STATUS, id);
    sftp_put_number(reply, status, 4);
    sftp_put_text(reply, strerror(error_number));
    sftp_put_text(reply, "en");
}

void
sftp_reply_attributes(struct buffer *reply, uint32_t id, const struct stat *status)
{
    sftp_begin_reply(reply, SFTP_ATTRIBUTES, id);
    sftp_put_attributes(reply, status);
}

void
sftp_reply_path(struct buffer *reply, uint32_t id, const char *path)
{
    sftp_begin_reply(reply, SFTP_NAME, id);
    sftp_put_number(reply, 1, 4);
    sftp_put_entry(reply, path, NULL);
}

/* As `ls -ln` shows it: clients print this line as it is. */
static char *
describe(const char *name, const struct stat *status)
{
    char mode[] = "?rwxrwxrwx";
    char date[32] = "";
    struct tm time;

    mode[0] = "?pc?d?b?-?l?s???"[(status->st_mode & S_IFMT) / S_IFIFO];
    for (size_t i = 1; mode[i] != '\0'; i++) {
        if ((status->st_mode & (S_ISVTX >> i)) == 0)
            mode[i] = '-';
    }
    if (gmtime_r(&status->st_mtime, &time) != NULL)
        (void)strftime(date, sizeof(date), "%b %e  %Y", &time);

    return xasprintf("%s %4ju %-8u %-8u %8jd %s %s", mode, (uintmax_t)status->st_nlink,
                     status->st_uid, status->st_gid, (intmax_t)status->st_size, date, name);
}

void
sftp_put_entry(struct buffer *reply, const char *name, const struct stat *status)
{
    cleanup_free char *line = status == NULL ? xstrdup(name) : describe(name, status);

    sftp_put_text(reply, name);
    sftp_put_text(reply, line);
    if (status == NULL)
        sftp_put_number(reply, 0, 4);
    else
        sftp_put_attributes(reply, status);
}
