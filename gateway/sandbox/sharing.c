#include "gateway/sandbox/sharing.h"

#include "base/path.h"
#include "base/text.h"
#include "proto/annotations.h"
#include "proto/map.h"

static struct {
    struct arena arena;
    struct strings roots; /* real paths */
    const char *fallback;
    struct mount_list given; /* the fallback, parsed */
} sharing;

int
sharing_configure(const struct gateway_config *config, struct error *error)
{
    struct arena *arena = &sharing.arena;

    for (size_t i = 0; i < config->mount_roots.count; i++) {
        cleanup_free char *real = realpath(config->mount_roots.items[i], NULL);

        if (real == NULL)
            return error_errno(error, "--mount-roots: %s", config->mount_roots.items[i]);
        strings_add(&sharing.roots, arena, arena_strdup(arena, real));
    }

    sharing.fallback = text_join(arena, config->mounts.items, config->mounts.count, "\n");
    if (mount_list_parse(&sharing.given, arena, sharing.fallback, error) < 0)
        return error_wrap(error, "--mount");
    return 0;
}

static bool
is_open_to_all(const struct mount *mount)
{
    /* A fork asks by name for what its source got unasked. */
    for (size_t i = 0; i < sharing.given.count; i++) {
        const struct mount *given = &sharing.given.items[i];

        if (text_equal(mount->host, given->host) && (mount->read_only || !given->read_only))
            return true;
    }
    return path_is_within_any(mount->host, &sharing.roots);
}

int
sharing_accept(ObjectMeta *metadata, bool is_admin, struct arena *arena, struct error *error)
{
    const char *lines = MAP_GET(metadata, annotations, ANNOTATION_MOUNTS);
    struct mount_list mounts;

    if (lines == NULL) {
        if (!text_empty(sharing.fallback))
            MAP_PUT(arena, metadata, annotations, ANNOTATION_MOUNTS, sharing.fallback);
        return 0;
    }
    if (mount_list_parse(&mounts, arena, lines, error) < 0)
        return -1;

    for (size_t i = 0; !is_admin && i < mounts.count; i++) {
        if (!is_open_to_all(&mounts.items[i]))
            return error_set(error, ERROR_PERMISSION_DENIED,
                             "sharing %s takes the admin role, since it is not below the gateway's "
                             "--mount-roots: %s",
                             mounts.items[i].host,
                             sharing.roots.count == 0 ? "it has none"
                                                      : text_join(arena, sharing.roots.items,
                                                                  sharing.roots.count, ", "));
    }
    return 0;
}

int
sharing_place(const ObjectMeta *metadata, struct driver_sandbox *placement, struct arena *arena,
              struct error *error)
{
    const char *lines = MAP_GET(metadata, annotations, ANNOTATION_MOUNTS);

    return lines == NULL ? 0 : mount_list_parse(&placement->mounts, arena, lines, error);
}

void
sharing_add_orders(Link__Configure *orders, const struct driver_sandbox *placement,
                   const struct driver_link *link, struct arena *arena)
{
    orders->n_shared_folders = placement->mounts.count;
    orders->shared_folders = arena_alloc(arena, placement->mounts.count, sizeof(void *));

    for (size_t i = 0; i < placement->mounts.count; i++) {
        Link__SharedFolder *folder = wire_new(arena, &link__shared_folder__descriptor);

        folder->path = placement->mounts.items[i].destination;
        folder->read_only = placement->mounts.items[i].read_only;
        if (link->folders != NULL) {
            folder->confirm = true;
            folder->device = link->folders[i].device;
            folder->inode = link->folders[i].inode;
        }
        orders->shared_folders[i] = folder;
    }
}
