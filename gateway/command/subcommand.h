/* What openshell-gateway does in place of serving, when its first argument names a command. */
#pragma once

#include "base/options.h"

/* For `run` to return, with an error, if the command line is wrong. The exit status is then 2. */
#define SUBCOMMAND_MISUSED (-2)

struct subcommand {
    const char *name;
    const char *description; /* lines that each end in a newline */
    const char *usage;       /* what follows the name; and so does the example */
    const char *example;
    const struct flag *flags;

    /* Returns the exit status, or -1 with an error, which is printed and gives the status 1. */
    int (*run)(const struct options *, struct arena *, struct error *);
};

/* main.c chooses among these. The first and the last are in backup/. */
extern const struct subcommand backup_command, generate_certs_command, import_command,
    restore_command;

/* `argv` starts after the command's name. Returns the exit status. */
int subcommand_run(const struct subcommand *, int argc, char *const *argv);
