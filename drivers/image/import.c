#include "drivers/image/import.h"

#include "base/clock.h"
#include "base/text.h"
#include "drivers/image/digest.h"

#define READ_SIZE (256 * KIB)
#define REPORT_INTERVAL_MS 250

static void
report(struct import *import, const char *activity)
{
    cleanup_free char *message =
        xasprintf("%s %s: layer %zu of %zu, %s", import->reason, import->subject, import->layer + 1,
                  import->n_layers, activity);

    import->reported_ms = clock_steady_ms();
    import->job->progress(import->job, import->reason, message);
}

void
import_report_download(struct import *import, uint64_t done, uint64_t size)
{
    if (done > 0 && clock_steady_ms() - import->reported_ms < REPORT_INTERVAL_MS)
        return;

    cleanup_free char *activity =
        xasprintf("%.1f of %.1f MiB", (double)done / MIB, (double)size / MIB);
    report(import, activity);
}

/* Reads the whole file, keeps it in `contents` unless that is NULL, and goes back to its start. */
static int
verify(const struct import *import, int fd, const struct blob *blob, struct buffer *contents,
       struct error *error)
{
    cleanup_digest struct digest digest = digest_start(blob->digest);
    cleanup_free char *piece = xmalloc(READ_SIZE);
    ssize_t size;

    for (off_t offset = 0; (size = pread(fd, piece, READ_SIZE, offset)) > 0; offset += size) {
        if (import->job->cancelled)
            return error_set(error, ERROR_CANCELLED, "cancelled");
        if (contents != NULL &&
            !buffer_append_capped(contents, piece, (size_t)size, MANIFEST_MAX_SIZE))
            return error_set(error, ERROR_RESOURCE_EXHAUSTED, "it is over the limit of %zu bytes",
                             MANIFEST_MAX_SIZE);
        digest_add(&digest, piece, (size_t)size);
    }

    if (size < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(error, "cannot read it");
    return blob->digest == NULL ? 0 : digest_verify(&digest, blob->digest, error);
}

/* Also gives its SHA-256. */
static json_t *
read_document(struct import *import, const struct blob *blob, enum blob_kind kind,
              char id[DIGEST_TEXT_SIZE], struct error *error)
{
    const char *what = kind == BLOB_MANIFEST ? "its manifest" : "its configuration";
    cleanup_digest struct digest digest = digest_start(NULL);
    cleanup_buffer struct buffer text = { 0 };
    cleanup_fd int fd = import->open(import, blob, kind, error);

    if (fd < 0)
        return NULL;
    if (verify(import, fd, blob, &text, error) < 0) {
        error_wrap(error, "%s", what);
        return NULL;
    }

    digest_add(&digest, text.data, text.size);
    digest_finish(&digest, id);
    return json_parse((struct slice){ text.data, text.size }, what, error);
}

json_t *
import_read_json(struct import *import, const struct blob *blob, enum blob_kind kind,
                 struct error *error)
{
    char unused[DIGEST_TEXT_SIZE];

    return read_document(import, blob, kind, unused, error);
}

int
import_resolve(struct import *import, struct blob blob, struct manifest *manifest,
               struct error *error)
{
    struct arena *arena = &import->job->arena;

    for (int depth = 0; depth <= IMPORT_MAX_INDEX_DEPTH; depth++) {
        json_auto_t *document = import_read_json(import, &blob, BLOB_MANIFEST, error);

        if (document == NULL)
            return -1;
        if (!manifest_is_index(document))
            return manifest_read(document, arena, manifest, error);
        if (manifest_choose(document, arena, &blob, error) < 0)
            return -1;
    }
    return error_set(error, ERROR_RESOURCE_EXHAUSTED, "its indexes are nested over the limit of %d",
                     IMPORT_MAX_INDEX_DEPTH);
}

/*
 * The first digest keeps unverified bytes from the tar reader. The second ties the files to the
 * image's id, so that one registry cannot plant files under the id of another's image.
 */
static int
add_layer(struct import *import, struct draft *draft, const struct blob *layer,
          const char *unpacked_digest, struct error *error)
{
    cleanup_fd int fd = import->open(import, layer, BLOB_LAYER, error);

    if (fd < 0 || (layer->digest != NULL && verify(import, fd, layer, NULL, error) < 0))
        return -1;

    report(import, "unpacking");
    return unpack(&draft->unpacking, fd, unpacked_digest, error);
}

static int
unpack_image(struct import *import, const struct manifest *manifest, const char *id,
             json_t *configuration, struct error *error)
{
    cleanup_draft struct draft draft = { 0 };
    struct strings digests;

    if (manifest_read_configuration(configuration, manifest, &import->job->arena, &digests, error) <
            0 ||
        cache_open_draft(import->cache, import->job, &draft, error) < 0)
        return -1;

    import->n_layers = manifest->n_layers;
    for (size_t i = 0; i < manifest->n_layers; i++) {
        import->layer = i;
        if (add_layer(import, &draft, &manifest->layers[i], digests.items[i], error) < 0)
            return error_wrap(error, "layer %zu of %zu", i + 1, manifest->n_layers);
    }
    return cache_commit_draft(&draft, id, configuration, error);
}

int
import_image(struct import *import, const struct manifest *manifest, struct strings *names,
             const char *holder, struct error *error)
{
    struct arena *arena = &import->job->arena;
    char *id = arena_alloc(arena, DIGEST_TEXT_SIZE, 1);
    json_auto_t *configuration =
        read_document(import, &manifest->configuration, BLOB_CONFIGURATION, id, error);

    int result = configuration == NULL ? -1 : cache_claim(import->cache, import->job, id, error);
    if (result < 0)
        return -1;

    if (names->count == 0)
        strings_add(names, arena, id);
    if (result == 0)
        result = unpack_image(import, manifest, id, configuration, error);
    if (result >= 0)
        result = cache_keep(import->cache, id, names, holder, error);

    cache_unclaim(import->cache, id);
    return result;
}

int
import_explain(const struct import *import, const char *verb, struct error *error)
{
    if (error->number == ENOSPC || error->number == EDQUOT)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "cannot %s %s: the disk of the gateway's state folder is full (%s): free "
                         "some space, as with `openshell image remove`",
                         verb, import->subject, strerror(error->number));

    /* Registries and archives have their say in the message. */
    const struct error cause = *error;
    text_escape(error->message, sizeof(error->message), cause.message);
    return error_wrap(error, "cannot %s %s", verb, import->subject);
}
