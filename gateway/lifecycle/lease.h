/* Deletes a sandbox when its lease runs out. The moment is in its record, so a restart keeps it. */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* For a sandbox that is new to this gateway, and whenever its lease has changed. */
void lease_watch(struct sandbox *);
