/* The table behind the gateway's flags, variables, YAML keys and help. Private to config/. */
#pragma once

#include "base/options.h"
#include "config/assign.h"
#include "config/gateway.h"

struct setting {
    struct flag flag;     /* its YAML key is the flag's name, with underscores */
    const char *fallback; /* the default, or NULL */
    size_t offset;        /* of its field */
    assigner *assign;
    bool may_be_empty;

    /* Then the field is a struct strings, and `assign` is called for each item. */
    bool is_list;
    bool has_commas; /* in its items, which only line breaks part */
};

/* Ends with a row whose flag has no name. */
extern const struct setting gateway_settings[];
