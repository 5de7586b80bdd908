/* The flags of `sandbox create` that become a sandbox's terms, such as its lease. */
#pragma once

#include "cli/context.h"

/* clang-format off */
#define TERMS_FLAGS \
    { "lease", 0, "DURATION", NULL, "Delete it after 15m or 2h, unless it is renewed; or none" }, \
    { "idle-sleep", 0, "DURATION", NULL, "Freeze it once it is unused for 5m, say; or none" }, \
    { "require-approval", 0, NULL, NULL, "Hold each command until an admin decides" }, \
    { "no-require-approval", 0, NULL, NULL, "Do not, whatever the default; for admins" }, \
    { "auto-approve", 0, "PATTERN", NULL, "Free simple commands such as 'ls *'; repeatable" }, \
    { "approval-timeout", 0, "DURATION", NULL, "After this long, no decision means no" }, \
    { "exec-timeout", 0, "DURATION", NULL, "The timeout of a command that names none" }, \
    { "exec-output", 0, "SIZE", NULL, "End a command that writes more than this, such as 1Mi" }
/* clang-format on */

/* Checks them, and adds them to the request as annotations. */
int terms_read_flags(struct context *, CreateSandboxRequest *, struct error *);
