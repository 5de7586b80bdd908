#include "drivers/engine/binds.h"

#include "base/path.h"
#include "base/text.h"
#include "drivers/engine/links.h"
#include "drivers/shared.h"

bool
binds_are_writable(const struct driver_sandbox *sandbox)
{
    for (size_t i = 0; i < sandbox->mounts.count; i++) {
        if (!sandbox->mounts.items[i].read_only)
            return true;
    }
    return false;
}

/* Why commands could not write to the folder as its owner, or NULL. */
static const char *
obstacle(const struct engine_client *client, const struct stat *folder, uid_t earlier_owner)
{
    struct stat socket;

    if (folder->st_uid == 0 || folder->st_gid == 0)
        return "its owner or group is root, and commands never run as root";
    if (earlier_owner != 0 && folder->st_uid != earlier_owner)
        return "another writable folder has another owner";
    if (!client->facts.rootless)
        return NULL;
    if (!client->engine->kind->keeps_user)
        return "this rootless engine would give what commands write to another user";
    if (stat(client->facts.address.socket, &socket) < 0 || socket.st_uid != folder->st_uid)
        return "a rootless engine can write only as its own user";
    return NULL;
}

int
binds_admit(const struct engine_client *client, const struct driver_sandbox *sandbox,
            struct error *error)
{
    const char *socket = client->facts.address.socket;
    uid_t owner = 0;

    for (size_t i = 0; i < sandbox->mounts.count; i++) {
        const struct mount *mount = &sandbox->mounts.items[i];
        cleanup_free char *real_socket = realpath(socket, NULL);
        struct stat folder;

        if (shared_examine(mount->host, &folder, error) < 0)
            return -1;
        if (real_socket != NULL && path_is_within(real_socket, mount->host))
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "cannot share %s: it holds %s, which no sandbox may reach",
                             mount->host, socket);
        if (mount->read_only)
            continue;

        const char *reason = obstacle(client, &folder, owner);
        if (reason != NULL)
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "cannot share %s for writing: %s; add :ro, or use the local driver",
                             mount->host, reason);
        owner = folder.st_uid;
    }
    return 0;
}

/* A link could lead the folder over the supervisor, and what it holds would run as root. */
static int
check_destination(struct engine_client *client, const char *container, const char *destination,
                  struct error *error)
{
    for (const char *end = destination; *end != '\0';) {
        end = strchrnul(end + 1, '/');

        const char *step =
            arena_copy(&client->job->arena, destination, (size_t)(end - destination));
        int linked = links_exist(client, container, step, error);
        if (linked < 0)
            return -1;
        if (linked)
            return error_set(error, ERROR_FAILED_PRECONDITION,
                             "cannot share a folder at %s: in the sandbox, %s is a link",
                             destination, step);
    }
    return 0;
}

/* The runtime and the supervisor write there as root, and a link could lead into the folder. */
static int
check_etc(struct engine_client *client, const char *container, struct error *error)
{
    int linked = links_exist(client, container, "/etc", error);

    if (linked <= 0)
        return linked;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "cannot share a folder with an image whose /etc is a link");
}

int
binds_check_start(struct engine_client *client, const char *container,
                  const struct driver_sandbox *sandbox, struct error *error)
{
    if (shared_check(client->engine->driver.settings, &sandbox->mounts, error) < 0 ||
        binds_admit(client, sandbox, error) < 0)
        return -1;

    for (size_t i = 0; i < sandbox->mounts.count; i++) {
        if (check_destination(client, container, sandbox->mounts.items[i].destination, error) < 0)
            return -1;
    }
    return sandbox->mounts.count > 0 ? check_etc(client, container, error) : 0;
}

/* A folder that has gone is left as zeros, which matter only to a supervisor that is new. */
void
binds_describe(const struct driver_sandbox *sandbox, struct driver_link *link, struct arena *arena)
{
    struct error ignored;

    link->folders = arena_alloc(arena, sandbox->mounts.count, sizeof(*link->folders));
    for (size_t i = 0; i < sandbox->mounts.count; i++) {
        struct stat folder;

        if (shared_examine(sandbox->mounts.items[i].host, &folder, &ignored) == 0)
            link->folders[i] = (struct driver_folder){ folder.st_dev, folder.st_ino };
    }
}
