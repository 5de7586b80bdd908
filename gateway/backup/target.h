/* What `backup` and `restore` share: their command line, and finding the gateway's state. */
#pragma once

#include "gateway/command/subcommand.h"

/* clang-format off */
#define TARGET_FLAGS \
    { "config", 0, "FILE", NULL, "The gateway's own, if it is not running and names a database" }, \
    { "db-url", 0, "URL", NULL, "The gateway's own, if it is not running" }
/* clang-format on */

struct target {
    struct arena arena;
    struct options options;
    const char *folder; /* the backup's, as it was given less any final slash */

    /* Absolute. Neither need exist. */
    const char *state_folder;
    const char *database;

    bool is_running;
};

/* Calls `run` on the target that the options name. Both return as a subcommand's `run` does. */
int target_run(int (*run)(struct target *, struct error *), const struct options *, struct error *);
