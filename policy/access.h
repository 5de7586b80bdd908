/* What the presets of `access` stand for. */
#pragma once

#include "base/arena.h"
#include "proto/messages.h"

/* Replaces the endpoint's preset, if it has one, by the rules that mean the same. */
void access_expand(struct arena *, NetworkEndpoint *);
