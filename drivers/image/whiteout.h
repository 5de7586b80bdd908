/*
 * Whiteouts, in a tree onto which layers are unpacked one after another. A whiteout takes away only
 * what lower layers brought, and may come before or after its own layer's entries.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/table.h"

#define WHITEOUT_MAX_DEPTH 256

/* What one layer has done so far. It starts zeroed. */
struct whiteouts {
    struct table marks;
};

void whiteouts_free(struct whiteouts *);

bool whiteout_is_named(const char *name);

/* Notes that the layer has an entry of that name in the folder. */
int whiteouts_spare(struct whiteouts *, int folder, const char *name, struct error *);

/* Obeys the whiteout of that name in the folder. */
int whiteouts_apply(struct whiteouts *, int folder, const char *name, struct error *);
