/* The way of an image into the cache, which is the same from a registry and from an archive. */
#pragma once

#include "drivers/image/cache.h"
#include "drivers/image/manifest.h"

#define IMPORT_MAX_INDEX_DEPTH 4

enum blob_kind {
    BLOB_MANIFEST, /* or an index */
    BLOB_CONFIGURATION,
    BLOB_LAYER,
};

struct import {
    struct image_cache *cache;
    struct driver_job *job;

    /* Returns a file with the blob's bytes, which need not have been verified. */
    int (*open)(struct import *, const struct blob *, enum blob_kind, struct error *);

    const char *reason;  /* for progress: Pulling or Loading */
    const char *subject; /* what progress calls the image */

    /* Kept by the import: how far it is. */
    size_t layer;
    size_t n_layers;
    int64_t reported_ms;
};

/* Reads and verifies a small blob. */
json_t *import_read_json(struct import *, const struct blob *, enum blob_kind, struct error *);

/* Goes from a manifest or an index to this host's manifest. */
int import_resolve(struct import *, struct blob, struct manifest *, struct error *);

/*
 * Unpacks the image unless the cache has it, and gives it the names, which are normal, and the
 * holder unless that is NULL. If there are no names, its id is added as one.
 */
int import_image(struct import *, const struct manifest *, struct strings *names,
                 const char *holder, struct error *);

/* For `open`, as often as it likes: so much of the current layer has arrived. */
void import_report_download(struct import *, uint64_t done, uint64_t size);

/* Says which image an error is about, and what to do if it is a full disk. Returns -1. */
int import_explain(const struct import *, const char *verb, struct error *);
