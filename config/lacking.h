/*
 * The flags and variables of OpenShell's gateway that are not among Nacre's settings. Each stands
 * for a setting, asks for what Nacre does anyway, or stops the start. Private to config/.
 */
#pragma once

#include "base/options.h"

/* Reasons that the keys of gateway.toml share. */
#define LACKING_ANONYMITY "the gateway's port always demands a client's certificate"
#define LACKING_CALLBACK "sandboxes reach the gateway over Nacre's own link, which needs no set-up"
#define LACKING_CREDENTIAL_DRIVERS \
    "Nacre has no external credential drivers; it keeps secrets encrypted in its database"
#define LACKING_OPERATORS "a certificate with OU=admin is an admin's, and OU=operator means nothing"
#define LACKING_PLAIN_TEXT "the API is served only with TLS"
#define LACKING_PODMAN_SOCKET "set CONTAINER_HOST=unix://PATH for the gateway"
#define LACKING_SPIFFE "Nacre has no SPIFFE"
#define LACKING_SUPERVISOR "it is for OpenShell's supervisor, and Nacre runs its own"
#define LACKING_USER_MAPS "the driver maps a container's users itself"

/* A table for options_parse, none of which shows in the help. */
const struct flag *lacking_flags(struct arena *);

/* Refuses what was asked for, by a flag or a variable, or adds it to the options as a setting. */
int lacking_apply(struct options *, struct arena *, struct error *);

/* Whether lacking_apply looks at the variable. */
bool lacking_knows(const char *variable);
