#include "drivers/docker/volumes.h"

#include "base/path.h"
#include "base/text.h"
#include "drivers/engine/links.h"

json_t *
volumes_labelled(const struct engine_container *container)
{
    json_auto_t *seen = json_object();
    json_t *mounts = json_array(), *unused;
    const struct mount_list *shared = &container->sandbox->mounts;
    const char *path;

    /* A shared folder takes the place of a volume with the same path. */
    for (size_t i = 0; i < shared->count; i++)
        json_object_set_new(seen, shared->items[i].destination, json_true());

    json_object_foreach(json_at(container->image, "Config.Volumes"), path, unused) {
        size_t length = strlen(path);

        while (length > 1 && path[length - 1] == '/')
            length--;

        /* From us Docker takes neither a relative path nor one twice. From an image it does. */
        if (*path != '/' || json_object_getn(seen, path, length) != NULL)
            continue;

        json_object_setn_new(seen, path, length, json_true());
        json_array_append_new(mounts,
                              json_pack("{s:s, s:s, s:{s:O, s:b}}", "Type", "volume", "Target",
                                        path, "VolumeOptions", "Labels", container->labels,
                                        "NoCopy", container->sandbox->snapshot != NULL));
    }
    return mounts;
}

/* These are mounted anew at each start, so what Docker shows of them now says nothing. */
static bool
is_system_folder(const char *name)
{
    return text_equal(name, "dev") || text_equal(name, "proc") || text_equal(name, "sys");
}

static int
refuse(const char *fault, struct error *error)
{
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "%s, so it could cover the supervisor; use an image without that VOLUME, or "
                     "another driver",
                     fault);
}

/* Goes down the path as the runtime will. What is `bound` from the host may change before then. */
static int
follow_path(struct engine_client *client, const char *container, const char *path,
            const struct strings *bound, struct strings *found, struct error *error)
{
    struct arena *arena = &client->job->arena;
    char *rest = arena_strdup(arena, path);
    struct strings names = { 0 };
    unsigned steps = 0;

    for (const char *name; (name = strsep(&rest, "/")) != NULL;) {
        if (text_equal(name, "..") && names.count > 0)
            names.count--;
        if (text_empty(name) || text_equal(name, ".") || text_equal(name, ".."))
            continue;
        if (++steps > VOLUMES_MAX_STEPS)
            return refuse("its path is too long to follow", error);
        if (names.count == 0 && is_system_folder(name))
            return refuse(arena_printf(arena, "it leads into /%s", name), error);

        strings_add(&names, arena, name);
        const char *here =
            arena_printf(arena, "/%s", text_join(arena, names.items, names.count, "/"));
        if (path_is_within_any(here, bound))
            return refuse("it leads into a shared folder", error);

        int linked = links_exist(client, container, here, error);
        if (linked == 0)
            continue;

        const char *target = linked < 0 ? NULL : links_read(client, container, here, error);
        if (target == NULL)
            return -1;
        names.count = *target == '/' ? 0 : names.count - 1;
        rest = arena_printf(arena, "%s/%s", target, rest != NULL ? rest : "");
    }
    if (names.count == 0)
        return refuse("it leads to /", error);

    strings_add(found, arena,
                arena_printf(arena, "/%s", text_join(arena, names.items, names.count, "/")));
    return 0;
}

int
volumes_find(struct engine_client *client, const char *container_path, struct strings *paths,
             struct error *error)
{
    struct arena *arena = &client->job->arena;
    json_auto_t *container = api_get(client, arena_printf(arena, "%s/json", container_path), error);
    struct strings bound = { 0 };
    const json_t *mount;
    size_t i;

    json_array_foreach(json_at(container, "Mounts"), i, mount) {
        if (text_equal(json_text_at(mount, "Type"), "bind"))
            strings_add(&bound, arena, json_text_at(mount, "Destination"));
    }

    json_array_foreach(json_at(container, "Mounts"), i, mount) {
        const char *path = json_text_at(mount, "Destination");

        if (text_equal(json_text_at(mount, "Type"), "volume") &&
            follow_path(client, container_path, path, &bound, paths, error) < 0)
            return error_wrap(error, "the image's VOLUME %.200s", text_escaped(arena, path));
    }
    return container != NULL ? 0 : -1;
}

/* Before each start, since a command may have made a link in the last run. */
int
volumes_check(struct engine_client *client, const char *container_path, struct error *error)
{
    return volumes_find(client, container_path, &(struct strings){ 0 }, error);
}

int
volumes_sweep(struct engine_client *client, const char *id, struct error *error)
{
    struct arena *arena = &client->job->arena;
    const char *filter = api_label_filter(client, ENGINE_LABEL_SANDBOX, id);
    json_auto_t *list = api_get(client, arena_printf(arena, "/volumes?filters=%s", filter), error);
    const json_t *volume;
    size_t i;

    json_array_foreach(json_at(list, "Volumes"), i, volume) {
        const char *path = arena_printf(arena, "/volumes/%s", json_text_at(volume, "Name"));

        if (api_call(client, "DELETE", path, NULL, error) < 0 && error->code != ERROR_NOT_FOUND)
            return error_wrap(error, "cannot remove a volume");
    }
    return list != NULL ? 0 : -1;
}
