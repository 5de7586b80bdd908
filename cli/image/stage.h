/* Handing a root file system to a gateway on this machine. */
#pragma once

#include "cli/context.h"
#include "proto/messages.h"

/* Whether a --from names such an archive, and so neither an image nor a Dockerfile. */
bool stage_is_root(const char *from);

/* Stages the archive that the template has for an image, and gives it the token instead. */
int stage_root(struct context *, SandboxTemplate *, struct error *);
