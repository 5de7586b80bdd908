/* What becomes of each key of OpenShell's gateway.toml. Private to config/import/. */
#pragma once

#include <stdbool.h>

#include "base/yaml_tree.h"

/* How a value becomes that of the setting. */
enum import_form {
    IMPORT_SAME,
    IMPORT_PATH,
    IMPORT_LISTENER,      /* ADDRESS:PORT, to bind_address and the setting */
    IMPORT_SIDE_LISTENER, /* ADDRESS:PORT, of which the setting takes only the port */
    IMPORT_ALWAYS_NEVER,  /* a boolean */
};

/* A key with neither a setting nor a reason is one that import.c reads itself. */
struct import_key {
    /* Below `openshell`. Each part is a shell pattern; `**` is the gateway's or a driver's table.
     */
    const char *path;

    /* If it is carried over: */
    const char *setting;
    enum import_form form;
    const char *driver; /* only if the gateway has this one; or NULL */
    const char *remark; /* or NULL */

    /* If it is not, and nor is any key below it: */
    const char *reason;
    const char *usual; /* the value that asks for what Nacre does anyway, or NULL */
};

/* The row for this value of a map, or NULL. */
const struct import_key *import_key_of(const struct yaml_node *);
