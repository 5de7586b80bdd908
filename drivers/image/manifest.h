/*
 * The JSON that describes an image, in OCI's formats and Docker's. Pure: no I/O. Results are in the
 * arena, and every digest in them is well formed.
 */
#pragma once

#include "drivers/json.h"

#define MANIFEST_MAX_SIZE (16 * MIB) /* of an index, a manifest or a configuration */
#define MANIFEST_MAX_LAYERS 512

/* Something to be read from a registry or an archive. */
struct blob {
    const char *digest; /* or NULL, for what is found by a tag or a path */
    const char *path;   /* that tag or path */
    uint64_t size;      /* if there is a digest; 0 if it is not known */
};

struct manifest {
    struct blob configuration;
    struct blob *layers; /* the lowest first */
    size_t n_layers;
};

int manifest_read_descriptor(const json_t *, struct arena *, struct blob *, struct error *);

bool manifest_is_index(const json_t *);

/* Whether an entry of an index says that it is for another platform. */
bool manifest_is_foreign(const json_t *entry);

/* The entry of an index that suits this host best. The error lists the platforms that it has. */
int manifest_choose(const json_t *index, struct arena *, struct blob *, struct error *);

int manifest_read(const json_t *, struct arena *, struct manifest *, struct error *);

/* An entry of the manifest.json that `docker save` writes. */
int manifest_read_saved(const json_t *, struct arena *, struct manifest *, struct error *);

/* Refuses another platform's configuration. Gives each layer's digest once it is decompressed. */
int manifest_read_configuration(const json_t *, const struct manifest *, struct arena *,
                                struct strings *layer_digests, struct error *);
