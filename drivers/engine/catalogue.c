/* Lists, loads and removes an engine's images. */
#include "base/text.h"
#include "drivers/engine/image.h"
#include "drivers/engine/snapshot.h"

#define NO_NAME "<none>:<none>"

struct loading {
    struct arena *arena;
    struct strings *names;
};

/* Docker shortens names, and the other drivers do not. */
static const char *
full_name(struct arena *arena, const char *name)
{
    struct reference reference;
    struct error ignored;

    if (reference_is_digest(name) || reference_parse(&reference, arena, name, &ignored) < 0)
        return text_escaped(arena, arena_strdup(arena, name));
    return reference.full;
}

static void
add_image(struct driver_images *images, struct arena *arena, const json_t *image)
{
    struct strings names = json_strings_at(arena, image, "RepoTags");
    struct driver_image item = {
        .id = arena_strdup(arena, json_text_at(image, "Id")),
        .size = (uint64_t)json_integer_value(json_at(image, "Size")),
    };

    if (names.count == 0 || text_equal(names.items[0], NO_NAME)) {
        item.name = item.id;
        images->items[images->count++] = item;
        return;
    }

    for (size_t i = 0; i < names.count; i++) {
        item.name = full_name(arena, names.items[i]);
        images->items[images->count++] = item;
    }
}

static int
compare_names(const void *left, const void *right)
{
    return strcmp(((const struct driver_image *)left)->name,
                  ((const struct driver_image *)right)->name);
}

int
engine_list_images(struct driver *driver, struct driver_job *job, struct driver_images *images,
                   struct error *error)
{
    cleanup_client struct engine_client client = { 0 };
    const json_t *image;
    size_t i, most = 0;

    if (api_open(&client, engine_of(driver), job, error) < 0)
        return -1;

    json_auto_t *list = api_get(&client, "/images/json", error);
    if (list == NULL)
        return -1;

    json_array_foreach(list, i, image)
        most += 1 + json_array_size(json_at(image, "RepoTags"));
    *images = (struct driver_images){ arena_alloc(&job->arena, most, sizeof(*images->items)), 0 };

    json_array_foreach(list, i, image) {
        if (!snapshot_is_image(image))
            add_image(images, &job->arena, image);
    }
    qsort(images->items, images->count, sizeof(*images->items), compare_names);
    return 0;
}

/* Docker has a message for each image, and Podman one for all, with commas. */
static void
on_loaded(void *context, const json_t *message)
{
    const struct loading *loading = context;
    const char *text = json_text_at(message, "stream");
    const char *list = text_after(text, "Loaded image: ");

    if (list == NULL && (list = text_after(text, "Loaded image ID: ")) == NULL)
        return;

    char *rest = arena_strdup(loading->arena, list);
    for (const char *name; (name = strtok_r(rest, ",\n", &rest)) != NULL;)
        strings_add(loading->names, loading->arena, full_name(loading->arena, name));
}

int
engine_load_image(struct driver *driver, struct driver_job *job, int archive_fd,
                  struct strings *names, struct error *error)
{
    cleanup_client struct engine_client client = { 0 };
    struct loading loading = { &job->arena, names };
    const struct api_stream stream = {
        .method = "POST",
        .path = "/images/load?quiet=1",
        .body_fd = &archive_fd,
        .message = on_loaded,
        .context = &loading,
    };

    if (api_open(&client, engine_of(driver), job, error) < 0)
        return -1;
    if (api_stream(&client, &stream, error) < 0)
        return error_wrap(error, "cannot load the archive");
    if (names->count == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "the archive holds no image");
    return 0;
}

int
engine_remove_image(struct driver *driver, struct driver_job *job, const char *name,
                    struct error *error)
{
    cleanup_client struct engine_client client = { 0 };

    if (engine_image_check_name(&job->arena, name, error) < 0 ||
        api_open(&client, engine_of(driver), job, error) < 0)
        return -1;
    if (api_call(&client, "DELETE", arena_printf(&job->arena, "/images/%s", name), NULL, error) ==
        0)
        return 0;

    if (error->code == ERROR_ALREADY_EXISTS)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the image %s is in use; delete its sandboxes first. %s", name,
                         error->message);
    return error_wrap(error, "cannot remove the image %s", name);
}
