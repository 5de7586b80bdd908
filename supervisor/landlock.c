#include "supervisor/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "supervisor/folders.h"

/* Newer than the headers that we build with. */
#define RIGHT_TRUNCATE (1ULL << 14)
#define RIGHT_IOCTL_DEVICE (1ULL << 15)
#define RIGHT_CONNECT_UNIX (1ULL << 16)
#define SCOPE_ABSTRACT_SOCKETS (1ULL << 0)
#define SCOPE_SIGNALS (1ULL << 1)
#define ABI_WITH_SCOPES 6

#define RIGHTS_ALL UINT64_MAX
#define RIGHTS_READ \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define RIGHTS_OF_A_FILE                                                                         \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
     RIGHT_TRUNCATE | RIGHT_IOCTL_DEVICE | RIGHT_CONNECT_UNIX)

struct ruleset_attributes {
    uint64_t handled_files;
    uint64_t handled_network;
    uint64_t scoped;
};

struct ruleset {
    int fd;
    uint64_t handled;
    struct arena arena;
};

static const struct {
    uint32_t abi;
    uint64_t rights;
} rights_since[] = {
    { 1, (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1 },
    { 2, LANDLOCK_ACCESS_FS_REFER },
    { 3, RIGHT_TRUNCATE },
    { 5, RIGHT_IOCTL_DEVICE },
    { 9, RIGHT_CONNECT_UNIX },
};

static const char *const devices[] = {
    "/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
    "/dev/urandom", "/dev/tty",  "/dev/ptmx", "/dev/pts",
};

/* Harmless too, but commands can leave files in it. */
static const char shared_memory[] = "/dev/shm";

/* These would name the supervisor's streams. A command's own need no rule. */
static const char *const stream_names[] = { "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr" };

static const struct strings nothing;

uint32_t
landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    return abi < 0 ? 0 : (uint32_t)abi;
}

int
landlock_enter(int ruleset)
{
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

static void
ruleset_close(struct ruleset *ruleset)
{
    close_fd(&ruleset->fd);
    arena_free(&ruleset->arena);
}

static int
add_rule(struct ruleset *ruleset, const char *path, int flags, uint64_t rights, struct error *error)
{
    cleanup_fd int fd = open(path, O_PATH | O_CLOEXEC | flags);
    struct stat status;

    /* Leaving a rule out allows less, never more. */
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP))
        return 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(error, "cannot open %s for the policy", path);

    struct landlock_path_beneath_attr rule = { rights & ruleset->handled, fd };
    if (!S_ISDIR(status.st_mode))
        rule.allowed_access &= RIGHTS_OF_A_FILE;
    if (syscall(SYS_landlock_add_rule, ruleset->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return error_errno(error, "cannot make a Landlock rule for %s", path);
    return 0;
}

static int
ruleset_open(struct ruleset *ruleset, struct error *error)
{
    uint32_t abi = landlock_abi();

    for (size_t i = 0; i < COUNT(rights_since) && rights_since[i].abi <= abi; i++)
        ruleset->handled |= rights_since[i].rights;

    /* An older kernel accepts the longer structure as long as the rest of it is zero. */
    const struct ruleset_attributes attributes = {
        .handled_files = ruleset->handled,
        .scoped = abi >= ABI_WITH_SCOPES ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
    };
    ruleset->fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
    if (ruleset->fd < 0)
        return error_errno(error, "cannot make a Landlock ruleset");

    for (size_t i = 0; i < COUNT(devices); i++) {
        if (add_rule(ruleset, devices[i], 0, RIGHTS_OF_A_FILE | RIGHTS_READ, error) < 0)
            return -1;
    }
    return 0;
}

static void
add_resolved(struct strings *paths, struct arena *arena, const char *path)
{
    cleanup_free char *real = realpath(path, NULL);

    if (real != NULL)
        strings_add(paths, arena, arena_strdup(arena, real));
}

static bool
holds_any(const char *folder, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        if (path_is_within(paths->items[i], folder))
            return true;
    }
    return false;
}

static void
add_entries(struct strings *paths, struct arena *arena, const char *folder)
{
    struct strings names = { 0 };
    struct error error;

    if (file_list(AT_FDCWD, folder, arena, &names, &error) < 0)
        return;
    for (size_t i = 0; i < names.count; i++)
        strings_add(paths, arena,
                    arena_printf(arena, "%s/%s", folder[1] ? folder : "", names.items[i]));
}

/* A rule cannot have a hole, so a folder with one in it gets a rule for each other entry. */
static int
allow(struct ruleset *ruleset, const char *path, uint64_t rights, const struct strings *holes,
      struct error *error)
{
    struct strings pending = { 0 };

    if (holes->count == 0)
        return add_rule(ruleset, path, 0, rights, error);

    add_resolved(&pending, &ruleset->arena, path);
    for (size_t i = 0; i < pending.count; i++) {
        const char *next = pending.items[i];
        uint64_t granted = rights;

        if (path_is_within_any(next, holes))
            continue;
        if (holds_any(next, holes)) {
            add_entries(&pending, &ruleset->arena, next);
            granted = LANDLOCK_ACCESS_FS_READ_DIR;
        }
        if (add_rule(ruleset, next, O_NOFOLLOW, granted, error) < 0)
            return -1;
    }
    return 0;
}

/*
 * What lies inside a writable folder needs no rule, and must get none: before the last stop a
 * command may have made it a link to anywhere.
 */
static bool
needs_rule(const char *path, const struct access *access)
{
    for (size_t i = 0; i < COUNT(stream_names); i++) {
        if (path_is_within(path, stream_names[i]))
            return false;
    }
    for (size_t i = 0; i < access->read_write.count; i++) {
        const char *folder = access->read_write.items[i];

        if (path_is_within(path, folder) && !path_is_within(folder, path))
            return false;
    }
    return true;
}

static int
allow_all(struct ruleset *ruleset, const struct access *access, const struct strings *paths,
          uint64_t rights, const struct strings *holes, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        int result = 0;

        if (path_is_within(path, "/proc/self") || path_is_within(path, "/proc/thread-self"))
            result = add_rule(ruleset, "/proc", 0, RIGHTS_READ, error);
        else if (needs_rule(path, access))
            result = allow(ruleset, path, rights, holes, error);
        if (result < 0)
            return -1;
    }
    return 0;
}

int
landlock_for_commands(const struct access *access, struct error *error)
{
    CLEANUP(ruleset_close) struct ruleset ruleset = { .fd = -1 };
    struct strings link = { 0 };

    if (access->link_folder != NULL)
        add_resolved(&link, &ruleset.arena, access->link_folder);

    if (ruleset_open(&ruleset, error) < 0 ||
        add_rule(&ruleset, shared_memory, 0, RIGHTS_ALL, error) < 0 ||
        allow_all(&ruleset, access, &access->read_only, RIGHTS_READ, &nothing, error) < 0 ||
        allow_all(&ruleset, access, &access->read_write, RIGHTS_ALL, &link, error) < 0)
        return -1;
    return take_fd(&ruleset.fd);
}

int
landlock_for_login(const struct access *access, struct error *error)
{
    CLEANUP(ruleset_close) struct ruleset ruleset = { .fd = -1 };
    struct strings writable = { 0 };

    add_resolved(&writable, &ruleset.arena, shared_memory);
    for (size_t i = 0; i < access->read_write.count; i++)
        add_resolved(&writable, &ruleset.arena, access->read_write.items[i]);

    if (ruleset_open(&ruleset, error) < 0 ||
        allow_all(&ruleset, access, &access->read_only, RIGHTS_READ, &writable, error) < 0)
        return -1;
    return take_fd(&ruleset.fd);
}
