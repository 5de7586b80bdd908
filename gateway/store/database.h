/* The SQL behind the store. These calls block, and one thread at a time may make them. */
#pragma once

#include "gateway/store/store.h"

struct database *database_open(const char *path, struct error *);
void database_close(struct database *);

/* A NULL workspace selects all of them. */
int database_select(struct database *, const char *kind, const char *workspace, const char *prefix,
                    struct arena *, struct store_rows *, struct error *);

int database_apply(struct database *, const struct store_change *, size_t count,
                   enum store_durability, struct error *);
