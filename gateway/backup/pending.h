/*
 * A restore that has been prepared, and is put in place while no gateway uses the database.
 *
 * The keys and files wait in PENDING_FOLDER in the state folder, and the database beside the one
 * that it replaces. Once that is committed only renames are left, and if they are cut short, the
 * next gateway to start finishes them.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define PENDING_FOLDER "restoring"
#define PENDING_SUFFIX ".restoring" /* of the database */

/* What a restore replaces is kept, under its own name and this. */
#define REPLACED_SUFFIX ".replaced"

/* `database` is an absolute path. The sync, which may take long, comes first. */
int pending_sync(const char *state_folder, const char *database, struct error *);
int pending_commit(const char *state_folder, const char *database, struct error *);

bool pending_exists(const char *state_folder);

/* Does nothing if none is committed. Fails with ABORTED, before any change, if a gateway runs. */
int pending_finish(const char *state_folder, struct error *);

/* True once after each that has been finished. */
bool pending_take_news(const char *state_folder);

/* For one that has not begun to be finished. */
int pending_discard(const char *state_folder, const char *database, struct error *);
