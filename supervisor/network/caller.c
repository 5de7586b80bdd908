#include "supervisor/network/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/text.h"

#define DELETED " (deleted)"

long
caller_read_number(pid_t thread, const char *file, const char *label, int base)
{
    cleanup_free char *path = xasprintf("/proc/%d/%s", thread, file);
    cleanup_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[512] = "";

    /* A process chooses its name, but the kernel escapes a newline in it. */
    const char *found = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, label) : 0;
    return found == NULL ? -1 : strtol(found + strlen(label), NULL, base);
}

static const char *
binary_of(pid_t thread, struct arena *arena)
{
    cleanup_free char *link = xasprintf("/proc/%d/exe", thread);
    char path[PATH_MAX];
    struct stat status;

    ssize_t length = readlink(link, path, sizeof(path));
    if (length <= 0 || length == sizeof(path) || !text_is_utf8(path, (size_t)length))
        return "";
    path[length] = '\0';

    /* A program that was upgraded while it ran is still that program. One so named is not. */
    if (text_ends_with(path, DELETED) && stat(link, &status) == 0 && status.st_nlink == 0)
        length -= (ssize_t)strlen(DELETED);
    return arena_copy(arena, path, (size_t)length);
}

static pid_t
parent_of(pid_t thread)
{
    return (pid_t)caller_read_number(thread, "status", "\nPPid:", 10);
}

struct caller
caller_identify(pid_t thread, struct arena *arena)
{
    struct caller caller = {
        .pid = (pid_t)MAX(caller_read_number(thread, "status", "\nTgid:", 10), 0),
        .binary = binary_of(thread, arena),
    };
    pid_t child = thread;
    size_t size = 0;

    for (int depth = 0; depth < CALLER_MAX_ANCESTORS; depth++) {
        pid_t parent = parent_of(child);
        if (parent <= 1)
            break;

        /* Had the parent ended and its number gone to a stranger, the child would be adopted. */
        const char *binary = binary_of(parent, arena);
        size += strlen(binary);
        if (parent_of(child) != parent || size > CALLER_MAX_ANCESTRY)
            break;

        if (!text_empty(binary))
            strings_add(&caller.ancestors, arena, binary);
        child = parent;
    }
    return caller;
}

const char *
caller_follow_link(const char *path, struct arena *arena)
{
    cleanup_free char *target = realpath(path, NULL);

    if (target == NULL || text_equal(target, path) || !text_is_utf8(target, strlen(target)))
        return "";
    return arena_strdup(arena, target);
}
