/* A sandbox as its clients see it. */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* It points into the sandbox: send it before the loop's next turn. */
Sandbox *sandbox_describe(const struct sandbox *, struct arena *);
