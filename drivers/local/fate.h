/* What became of a supervisor that does not run. */
#pragma once

#include "base/arena.h"
#include "drivers/local/process.h"

/* Says it from the traces in the sandbox's folder, as FAILED_PRECONDITION. Returns -1. */
int fate_explain(int folder, enum process_state, struct arena *, struct error *);
