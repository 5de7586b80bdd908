/* The table behind the gateway's flags, variables, YAML keys and help. Private to config/. */
#pragma once

#include "base/options.h"
#include "config/gateway.h"

/* One value on its way into the configuration. */
struct assignment {
    struct arena *arena;
    const char *text;   /* never empty, and lasts as long as the arena */
    const char *folder; /* what a relative path starts from: "", or a path that ends in a slash */
    void *field;        /* the setting's place in the configuration */
};

struct setting {
    struct flag flag;     /* its YAML key is the flag's name, with underscores */
    const char *fallback; /* the default, or NULL */
    size_t offset;        /* of its field */

    /* The error says what is wrong with the text. The caller adds where it came from. */
    int (*assign)(const struct assignment *, struct error *);

    /* Then the field is a struct strings, and `assign` is called for each item. */
    bool is_list;
};

/* Ends with a row whose flag has no name. */
extern const struct setting gateway_settings[];
