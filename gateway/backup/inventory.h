/* What a database says that its gateway's drivers hold. */
#pragma once

#include "gateway/store/database.h"

/* The id and the driver are fit to be parts of a path. */
struct holding {
    bool is_snapshot;
    const char *id;
    const char *driver;
    const char *title; /* such as "sandbox default/work" */
};

struct inventory {
    const char *gateway_id; /* names the drivers' folder in the state folder */
    struct holding *items;
    size_t count;
};

/* Reads an SQLite database, which may be in use, without changing it. */
int inventory_read(struct inventory *, const char *path, struct arena *, struct error *);

/* The titles of what `present` has and `other` lacks. */
struct strings inventory_beyond(const struct inventory *present, const struct inventory *other,
                                struct arena *);
