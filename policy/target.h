/*
 * Request targets and URLs, brought to a form that a server cannot read otherwise than we do.
 *
 * Dot segments are resolved however they are spelled, repeated slashes and ";parameters" go, and
 * escapes of letters, digits and "-._~" are decoded. Other escapes, and the query, stay as they
 * came. Refused are control characters, backslashes, fragments, broken escapes, a path that climbs
 * above the root, and dot segments that hide behind an escaped separator.
 */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "policy/host.h"

#define TARGET_MAX_SIZE (16 * KIB)

struct target_parameter {
    const char *name;
    const char *value;
};

struct target {
    const char *text; /* what to send: the path, then the query if there is one */
    const char *path;
    const char *original; /* as it came */

    /* What rules are matched against. */
    const char *decoded;   /* the path with no escapes but %2F and %25 */
    const char *flattened; /* the same, for a server that takes %2F and %5C for slashes */
    bool has_encoded_slash;
    struct target_parameter *parameters; /* decoded */
    size_t n_parameters;
};

struct url {
    bool secure;
    char host[HOST_SIZE];
    uint16_t port;
    struct target target;
};

/* A target in origin form: /PATH[?QUERY]. */
int target_parse(struct arena *, const char *text, size_t length, struct target *, struct error *);

/* An http or https URL, such as a target in absolute form. One with a user name is refused. */
int url_parse(struct arena *, const char *text, size_t length, struct url *, struct error *);

/* A URL as a person types it: the scheme is https unless given, and a fragment is dropped. */
int url_parse_typed(struct arena *, const char *text, struct url *, struct error *);

/* A rule's path pattern, spelled as target.decoded is. */
char *target_decode_pattern(struct arena *, const char *pattern);
