#include "drivers/engine/snapshot.h"

#include "base/file.h"
#include "base/text.h"
#include "drivers/engine/share.h"
#include "drivers/shared.h"

#define FOLDER "snapshots"

static const char *
folder_of(const struct driver *driver, struct arena *arena, const char *id)
{
    return arena_printf(arena, "%s/" FOLDER "/%s", driver->settings->folder, id);
}

/* Several gateways may share an engine. */
static const char *
repository_of(const struct engine_client *client)
{
    return arena_printf(&client->job->arena, "localhost/nacre-snapshots-%s",
                        client->engine->driver.settings->gateway_id);
}

static const char *
image_path(const struct engine_client *client, const char *id, const char *rest)
{
    return arena_printf(&client->job->arena, "/images/%s:%s%s", repository_of(client), id, rest);
}

bool
snapshot_is_image(const json_t *image)
{
    return json_object_get(json_at(image, "Labels"), SNAPSHOT_LABEL) != NULL ||
           json_object_get(json_at(image, "Config.Labels"), SNAPSHOT_LABEL) != NULL;
}

json_t *
snapshot_image(struct engine_client *client, const char *id, struct error *error)
{
    json_t *image = api_get(client, image_path(client, id, "/json"), error);

    if (image == NULL && error->code == ERROR_NOT_FOUND)
        error_set(error, ERROR_NOT_FOUND, "the snapshot's image was removed from %s",
                  client->engine->kind->title);
    return image;
}

int
snapshot_furnish(struct engine_client *client, const char *container_path,
                 const struct driver_sandbox *sandbox, struct error *error)
{
    const struct driver *driver = &client->engine->driver;
    const struct engine_kind *kind = client->engine->kind;
    struct arena *arena = &client->job->arena;
    const char *folder = folder_of(driver, arena, sandbox->snapshot);

    if (share_copy_image(folder, share_home(arena, driver->settings, sandbox->id), NULL, error) < 0)
        return -1;
    if (kind->restore_volumes == NULL)
        return 0;
    return kind->restore_volumes(client, container_path, sandbox, folder, error);
}

/* The engine's own pause would stop the supervisor too, and outlast a gateway that is killed. */
static int
commit(struct engine_client *client, const char *sandbox_id, const char *id, struct error *error)
{
    json_auto_t *settings = json_object();
    const char *path =
        arena_printf(&client->job->arena,
                     "/commit?container=" ENGINE_NAME_PREFIX
                     "%s&repo=%s&tag=%s&pause=false&changes=LABEL%%20" SNAPSHOT_LABEL "%%3D%s",
                     sandbox_id, repository_of(client), id, id);

    return api_call(client, "POST", path, settings, error);
}

/* Commands ran as the owner of the writable folders, and a copy without these must still do so. */
static int
save_settings(const struct driver *driver, const struct driver_sandbox *sandbox, const char *folder,
              struct arena *arena, struct error *error)
{
    const struct stat *owner = NULL;
    struct stat status;
    struct error ignored;

    for (size_t i = sandbox->mounts.count; owner == NULL && i-- > 0;) {
        const struct mount *mount = &sandbox->mounts.items[i];

        if (!mount->read_only && shared_examine(mount->host, &status, &ignored) == 0)
            owner = &status;
    }
    return share_copy_image(share_home(arena, driver->settings, sandbox->id), folder, owner, error);
}

int
engine_snapshot(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
                const struct driver_snapshot *snapshot, struct error *error)
{
    const struct engine_kind *kind = engine_of(driver)->kind;
    cleanup_client struct engine_client client = { 0 };
    struct arena *arena = &job->arena;
    const char *folder = folder_of(driver, arena, snapshot->id);
    const char *container =
        arena_printf(arena, "/containers/" ENGINE_NAME_PREFIX "%s", sandbox->id);

    if (api_open(&client, engine_of(driver), job, error) < 0 ||
        file_make_folders(AT_FDCWD, folder, 0700, error) < 0 ||
        save_settings(driver, sandbox, folder, arena, error) < 0)
        return -1;
    if (kind->save_volumes != NULL &&
        kind->save_volumes(&client, container, sandbox, folder, error) < 0)
        return -1;
    return commit(&client, sandbox->id, snapshot->id, error);
}

/* An image that a later snapshot was built on only loses its name, and goes with that one. */
int
engine_delete_snapshot(struct driver *driver, struct driver_job *job, const char *id,
                       struct error *error)
{
    cleanup_client struct engine_client client = { 0 };

    if (api_open(&client, engine_of(driver), job, error) < 0 ||
        (api_call(&client, "DELETE", image_path(&client, id, ""), NULL, error) < 0 &&
         error->code != ERROR_NOT_FOUND))
        return -1;
    return file_remove_tree(AT_FDCWD, folder_of(driver, &job->arena, id), error);
}

static void
add_tags(const json_t *image, const char *prefix, struct strings *ids, struct arena *arena)
{
    struct strings names = json_strings_at(arena, image, "RepoTags");

    for (size_t i = 0; i < names.count; i++) {
        const char *id = text_after(names.items[i], prefix);

        if (id != NULL && driver_is_id(id) && !strings_contain(ids, id))
            strings_add(ids, arena, id);
    }
}

int
engine_list_snapshots(struct driver *driver, struct driver_job *job, struct strings *ids,
                      struct error *error)
{
    cleanup_client struct engine_client client = { 0 };
    struct arena *arena = &job->arena;
    const json_t *image;
    size_t i;

    /* With no folder for them there has never been one, and the engine need not be asked. */
    if (file_list(AT_FDCWD, folder_of(driver, arena, ""), arena, ids, error) < 0)
        return error->code == ERROR_NOT_FOUND ? 0 : -1;
    if (api_open(&client, engine_of(driver), job, error) < 0)
        return -1;

    json_auto_t *images = api_get(&client, "/images/json", error);
    const char *prefix = arena_printf(arena, "%s:", repository_of(&client));
    json_array_foreach(images, i, image)
        add_tags(image, prefix, ids, arena);
    return images != NULL ? 0 : -1;
}
