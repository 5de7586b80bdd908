/* What an UpdateConfig request makes of a ledger. Nothing is stored or put in force here. */
#pragma once

#include "gateway/policy/ledger.h"

#define CHANGE_MAX_ANNOTATIONS_SIZE (16 * KIB)

struct change {
    LedgerRecord *next; /* for ledger_write */
    bool differs;       /* from the ledger as it is */
    bool adds_revision;
    bool deletes; /* a setting that was there, or the global policy */
    struct strings warnings;
};

/* The sandbox is NULL for a global request. The change points into the request and the ledger. */
int change_plan(struct change *, const struct sandbox *, const UpdateConfigRequest *,
                struct arena *, struct error *);
