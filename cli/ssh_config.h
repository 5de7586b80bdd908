/* Telling OpenSSH, and the editors that run it, how to reach a sandbox. */
#pragma once

#include "cli/context.h"

struct ssh_host {
    const char *alias;
    const char *block; /* for ssh_config(5) */
};

/* In the context's arena. It does not ask the gateway whether the sandbox exists. */
int ssh_config_describe(struct context *, const char *sandbox, struct ssh_host *, struct error *);

/* Writes the block to a file of its own, which ~/.ssh/config is made to include. */
int ssh_config_install(struct context *, const struct ssh_host *, struct error *);
