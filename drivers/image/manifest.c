#include "drivers/image/manifest.h"

#include "base/text.h"
#include "drivers/image/reference.h"

/* The variants are those that every processor of the kind runs. */
#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#define BASE_VARIANT "v1"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#define BASE_VARIANT "v8"
#else
#error "images have no known name for this architecture"
#endif

#define WRONG_PLATFORM "this host's architecture is linux/" ARCHITECTURE ", and the image is for"

enum fit {
    FIT_NONE,
    FIT_UNSTATED,
    FIT_LATER_VARIANT,
    FIT_EXACT,
};

static int
malformed(struct error *error, const char *fault)
{
    return error_set(error, ERROR_FAILED_PRECONDITION, "it is not a valid image: %s", fault);
}

int
manifest_read_descriptor(const json_t *descriptor, struct arena *arena, struct blob *blob,
                         struct error *error)
{
    const char *digest = json_text_at(descriptor, "digest");
    json_int_t size = json_integer_value(json_at(descriptor, "size"));

    if (!reference_is_digest(digest) || size < 0)
        return malformed(error, "its manifest has a bad digest or size");

    *blob = (struct blob){ .digest = arena_strdup(arena, digest), .size = (uint64_t)size };
    return 0;
}

bool
manifest_is_index(const json_t *document)
{
    return json_is_array(json_at(document, "manifests"));
}

static const char *
platform_name(const json_t *platform, struct arena *arena)
{
    return arena_printf(arena, "%s/%s", json_text_at(platform, "os"),
                        json_text_at(platform, "architecture"));
}

static enum fit
platform_fit(const json_t *platform)
{
    const char *variant = json_text_at(platform, "variant");

    if (!json_is_object(platform))
        return FIT_UNSTATED;
    if (!text_equal(json_text_at(platform, "os"), "linux") ||
        !text_equal(json_text_at(platform, "architecture"), ARCHITECTURE))
        return FIT_NONE;
    return text_empty(variant) || text_equal(variant, BASE_VARIANT) ? FIT_EXACT : FIT_LATER_VARIANT;
}

bool
manifest_is_foreign(const json_t *entry)
{
    return platform_fit(json_at(entry, "platform")) == FIT_NONE;
}

int
manifest_choose(const json_t *index, struct arena *arena, struct blob *blob, struct error *error)
{
    const json_t *entry, *best = NULL;
    enum fit best_fit = FIT_NONE;
    struct strings others = { 0 };
    size_t i;

    json_array_foreach(json_at(index, "manifests"), i, entry) {
        const json_t *platform = json_at(entry, "platform");
        enum fit fit = platform_fit(platform);

        if (fit > best_fit) {
            best = entry;
            best_fit = fit;
        }

        /* Attestations are listed as images for an unknown system. */
        if (fit == FIT_NONE && !text_equal(json_text_at(platform, "os"), "unknown"))
            strings_add(&others, arena, platform_name(platform, arena));
    }

    if (best != NULL)
        return manifest_read_descriptor(best, arena, blob, error);
    if (others.count == 0)
        return malformed(error, "its index is empty");
    return error_set(error, ERROR_FAILED_PRECONDITION, WRONG_PLATFORM " %s",
                     text_join(arena, others.items, others.count, ", "));
}

static int
make_layers(const json_t *list, struct arena *arena, struct manifest *manifest, struct error *error)
{
    manifest->n_layers = json_array_size(list);
    if (manifest->n_layers > MANIFEST_MAX_LAYERS)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED, "it is over the limit of %d layers",
                         MANIFEST_MAX_LAYERS);

    manifest->layers = arena_alloc(arena, manifest->n_layers + 1, sizeof(struct blob));
    return 0;
}

int
manifest_read(const json_t *document, struct arena *arena, struct manifest *manifest,
              struct error *error)
{
    const json_t *layers = json_at(document, "layers");
    const char *type = json_text_at(document, "config.mediaType");

    if (json_integer_value(json_at(document, "schemaVersion")) != 2)
        return malformed(error, "its manifest is not of schema 2; push it with a current tool");
    if (!text_empty(type) && strstr(type, ".image.") == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION, "it is not an image but %s", type);

    if (make_layers(layers, arena, manifest, error) < 0)
        return -1;
    for (size_t i = 0; i < manifest->n_layers; i++) {
        const json_t *layer = json_array_get(layers, i);

        if (text_ends_with(json_text_at(layer, "mediaType"), "+encrypted"))
            return malformed(error, "its layers are encrypted");
        if (manifest_read_descriptor(layer, arena, &manifest->layers[i], error) < 0)
            return -1;
    }
    return manifest_read_descriptor(json_at(document, "config"), arena, &manifest->configuration,
                                    error);
}

int
manifest_read_saved(const json_t *entry, struct arena *arena, struct manifest *manifest,
                    struct error *error)
{
    struct strings paths = json_strings_at(arena, entry, "Layers");

    if (make_layers(json_at(entry, "Layers"), arena, manifest, error) < 0)
        return -1;
    if (paths.count != manifest->n_layers)
        return malformed(error, "a layer in manifest.json is not a path");

    for (size_t i = 0; i < paths.count; i++)
        manifest->layers[i].path = paths.items[i];
    manifest->configuration =
        (struct blob){ .path = arena_strdup(arena, json_text_at(entry, "Config")) };
    return 0;
}

int
manifest_read_configuration(const json_t *configuration, const struct manifest *manifest,
                            struct arena *arena, struct strings *layer_digests, struct error *error)
{
    if (!json_is_string(json_at(configuration, "architecture")))
        return malformed(error, "its configuration names no architecture");
    if (platform_fit(configuration) == FIT_NONE)
        return error_set(error, ERROR_FAILED_PRECONDITION, WRONG_PLATFORM " %s",
                         platform_name(configuration, arena));

    *layer_digests = json_strings_at(arena, configuration, "rootfs.diff_ids");
    if (layer_digests->count != manifest->n_layers)
        return malformed(error, "its manifest and its configuration differ in their layers");

    for (size_t i = 0; i < layer_digests->count; i++) {
        if (!reference_is_digest(layer_digests->items[i]))
            return malformed(error, "its configuration has a bad digest");
    }
    return 0;
}
