/* Names, labels, annotations and label selectors, by Kubernetes' rules as OpenShell has them. Pure.
 */
#pragma once

#include "proto/map.h"

#define METADATA_MAX_NAME 253
#define METADATA_MAX_ENTRIES 128
#define METADATA_MAX_ANNOTATION (8 * KIB)
#define SELECTOR_MAX_TERMS 64

/* `field` is for the error. */
int metadata_check_name(const char *field, const char *name, struct error *);
int metadata_check_labels(struct map_entry *const *, size_t count, struct error *);
int metadata_check_annotations(struct map_entry *const *, size_t count, struct error *);

/* Two words such as brisk-otter, or with `numbered` brisk-otter-4821: at most 19 bytes. */
char *metadata_make_name(struct arena *, bool numbered);

struct selector {
    struct selector_term {
        const char *key;
        const char *value;
        bool negated;
    } terms[SELECTOR_MAX_TERMS];
    size_t count;
};

/* Terms such as key=value, key==value and key!=value, between commas. All must hold. */
int selector_parse(struct selector *, struct arena *, const char *text, struct error *);
bool selector_matches(const struct selector *, struct map_entry *const *labels, size_t count);
