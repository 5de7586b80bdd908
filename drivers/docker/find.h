/*
 * Finds Docker as its CLI does: by $DOCKER_HOST and the TLS variables, else by $DOCKER_CONTEXT or
 * the current context, else at the system's socket or the user's.
 */
#pragma once

#include "drivers/engine/address.h"

int docker_find(struct engine_address *, struct error *);
