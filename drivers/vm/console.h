/* Reads why a machine ended from the last of its console, which the guest wrote and may lie in. */
#pragma once

#include "base/arena.h"

/* A sentence that is safe to show. */
const char *console_cause(struct arena *, const char *console);
