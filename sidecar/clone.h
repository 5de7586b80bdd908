/* The sidecar's other job, in a pod of its own: copying one sandbox's volume to another. */
#pragma once

#include "base/error.h"

/* From SIDECAR_ORIGINAL to SIDECAR_COPY. One that is whole is left alone, and any other done over.
 */
int clone_volume(struct error *);
