/*
 * Copies a state folder's files to a backup, or back: the two are laid out alike. What only
 * describes a running process is left out, and so is what a gateway makes again by itself.
 *
 * A sandbox's files are a stranger's, so nacre-launcher copies them, as it does for a snapshot.
 */
#pragma once

#include "gateway/backup/inventory.h"

#define BACKUP_DATABASE "gateway.db"

/* A file that is written last, and has the format's number. */
#define BACKUP_MARK "nacre-backup"
#define BACKUP_FORMAT "1\n"

/* The keys, which a restore replaces. It only adds to the rest. */
#define BACKUP_KEYS "tls", "provider.key"

struct transfer {
    struct arena *arena;
    const struct inventory *inventory;
    const char *from;
    const char *to;

    /* To restore: the state folder, whose own sandboxes, snapshots and images are not copied. */
    const char *present;

    /* To back up: one whose files could not be copied as they were at one moment is logged. */
    size_t flaws;
};

int transfer_keys(struct transfer *, struct error *);

/* Those of the inventory's sandboxes and snapshots that are in the folder, and all images. */
int transfer_files(struct transfer *, struct error *);
