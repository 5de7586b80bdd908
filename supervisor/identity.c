#include "supervisor/identity.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "supervisor/folders.h"

#define MAX_DATABASE (4 * MIB)

/* A file that is missing is as good as an empty one. */
static int
read_database(const char *path, struct buffer *text, struct error *error)
{
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    return file_read(AT_FDCWD, path, MAX_DATABASE, text, error);
}

/* Without its line a user has no name, which upsets some programs but weakens nothing. */
static void
append_line(const char *path, const struct buffer *old, const char *line)
{
    mkdir("/etc", 0755);

    cleanup_fd int fd =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
    if (fd >= 0)
        dprintf(fd, "%s%s\n", old->size > 0 && old->data[old->size - 1] != '\n' ? "\n" : "", line);
}

static void
narrow_choice(struct account_request *request, const Link__Configure *configure)
{
    struct stat status;

    if (getuid() != 0) {
        request->own_uid = getuid();
        request->own_gid = getgid();
        request->own_reason = "this driver has no other, as a container driver would";
        return;
    }

    for (size_t i = 0; i < configure->n_shared_folders; i++) {
        const Link__SharedFolder *folder = configure->shared_folders[i];

        if (!folder->read_only && lstat(folder->path, &status) == 0) {
            request->own_uid = status.st_uid;
            request->own_gid = status.st_gid;
            request->own_reason = "what they write in a shared folder must be its owner's";
        }
    }
}

int
identity_choose(const Link__Configure *configure, struct arena *arena, struct account *account,
                struct error *error)
{
    cleanup_buffer struct buffer users = { 0 };
    cleanup_buffer struct buffer groups = { 0 };

    if (read_database("/etc/passwd", &users, error) < 0 ||
        read_database("/etc/group", &groups, error) < 0)
        return -1;

    struct account_request request = {
        .passwd_text = buffer_text(&users),
        .group_text = buffer_text(&groups),
        .user = configure->user,
        .group = configure->group,
        .image_user = configure->image_user,
        .former_uid = configure->former_uid,
        .former_gid = configure->former_gid,
    };
    narrow_choice(&request, configure);
    if (account_choose(&request, arena, account, error) < 0)
        return -1;

    if (!account->user_is_listed)
        append_line("/etc/passwd", &users,
                    arena_printf(arena, "%s:x:%u:%u::" DEFAULT_WORKDIR ":/bin/sh", account->name,
                                 account->uid, account->gid));
    if (!account->group_is_listed)
        append_line("/etc/group", &groups,
                    arena_printf(arena, "%s:x:%u:", account->name, account->gid));
    return 0;
}

int
identity_assume(const struct account *account, struct error *error)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    uid_t uid = account->uid;
    gid_t gid = account->gid;

    if (getuid() == 0 && (setgroups(account->n_groups, account->groups) < 0 ||
                          setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0))
        return error_errno(error,
                           "cannot become user %u, group %u, which takes CAP_SETUID, CAP_SETGID "
                           "and, on a rootless engine, ranges in /etc/subuid and /etc/subgid",
                           uid, gid);

    /* Not dumpable is what refuses ptrace, /proc/1/mem and /proc/1/fd to our own user. */
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(error, "cannot give up privileges");
    return 0;
}
