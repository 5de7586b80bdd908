/* Images from archives. One may list its parts in any order, so it is unpacked before it is read.
 */
#include <fcntl.h>

#include "base/text.h"
#include "drivers/image/beneath.h"
#include "drivers/image/import.h"

#define DOCKER_LIST "manifest.json"
#define OCI_LIST "index.json"

struct load {
    struct import import;
    int root;
};

static int
open_blob(struct import *import, const struct blob *blob, UNUSED enum blob_kind kind,
          struct error *error)
{
    const char *path = blob->path;

    if (blob->digest != NULL) {
        char *named = arena_printf(&import->job->arena, "blobs/%s", blob->digest);

        named[strcspn(named, ":")] = '/';
        path = named;
    }

    int fd = beneath_open(CONTAINER_OF(import, struct load, import)->root, path, O_RDONLY);
    return fd < 0 ? error_errno(error, "cannot find \"%.300s\" in it", path) : fd;
}

static int
add_name(struct strings *names, struct arena *arena, const char *name, struct error *error)
{
    const char *normal = names_normal(arena, name, error);

    /* Or an archive could pass its image off as another that is asked for by its content. */
    if (normal != NULL && strstr(normal, "sha256:") == NULL && strchr(normal, '@') == NULL)
        strings_add(names, arena, normal);
    return normal == NULL ? -1 : 0;
}

static int
read_docker_entry(struct import *import, const json_t *entry, struct manifest *manifest,
                  struct strings *names, struct error *error)
{
    struct arena *arena = &import->job->arena;
    struct strings tags = json_strings_at(arena, entry, "RepoTags");

    for (size_t i = 0; i < tags.count; i++) {
        if (add_name(names, arena, tags.items[i], error) < 0)
            return -1;
    }
    return manifest_read_saved(entry, arena, manifest, error);
}

static const char *
oci_name(const json_t *entry)
{
    static const char *const keys[] = { "io.containerd.image.name",
                                        "org.opencontainers.image.ref.name" };

    for (size_t i = 0; i < COUNT(keys); i++) {
        const char *name =
            json_string_value(json_object_get(json_at(entry, "annotations"), keys[i]));

        /* A bare word is only a tag. */
        if (name != NULL && strpbrk(name, "/:") != NULL)
            return name;
    }
    return NULL;
}

static int
read_oci_entry(struct import *import, const json_t *entry, struct manifest *manifest,
               struct strings *names, struct error *error)
{
    struct arena *arena = &import->job->arena;
    const char *name = oci_name(entry);
    struct blob blob;

    if ((name != NULL && add_name(names, arena, name, error) < 0) ||
        manifest_read_descriptor(entry, arena, &blob, error) < 0)
        return -1;
    return import_resolve(import, blob, manifest, error);
}

static int
load_listed(struct load *load, struct strings *loaded, struct error *error)
{
    struct import *import = &load->import;
    cleanup_fd int docker_list = beneath_open(load->root, DOCKER_LIST, O_PATH);
    const struct blob blob = { .path = docker_list >= 0 ? DOCKER_LIST : OCI_LIST };

    json_auto_t *list = import_read_json(import, &blob, BLOB_MANIFEST, error);
    const json_t *entry, *entries = docker_list >= 0 ? list : json_at(list, "manifests");
    if (list == NULL && error->number != ENOENT)
        return -1;
    if (json_array_size(entries) == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "it lists no image in " DOCKER_LIST " or " OCI_LIST
                         ": make it with `docker save` or `podman save`");

    size_t i, foreign = 0;
    json_array_foreach(entries, i, entry) {
        struct strings names = { 0 };
        struct manifest manifest;

        if (manifest_is_foreign(entry) && ++foreign < json_array_size(entries))
            continue;
        if ((docker_list >= 0 ? read_docker_entry : read_oci_entry)(import, entry, &manifest,
                                                                    &names, error) < 0 ||
            import_image(import, &manifest, &names, NULL, error) < 0)
            return -1;

        for (size_t j = 0; j < names.count; j++)
            strings_add(loaded, &import->job->arena, names.items[j]);
    }
    return 0;
}

int
image_load(struct image_cache *cache, struct driver_job *job, int archive_fd, struct strings *names,
           struct error *error)
{
    struct load load = { { cache, job, open_blob, "Loading", .subject = "the archive" }, -1 };
    cleanup_draft struct draft parts = { 0 };

    if (cache_open_draft(cache, job, &parts, error) < 0 ||
        unpack(&parts.unpacking, archive_fd, NULL, error) < 0)
        return import_explain(&load.import, "load", error);

    load.root = parts.unpacking.root;
    return load_listed(&load, names, error) < 0 ? import_explain(&load.import, "load", error) : 0;
}
