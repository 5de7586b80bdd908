/* Tries a route before it is saved, with the smallest request that its API takes. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"
#include "nacre/egress.pb-c.h"
#include "openshell/inference.pb-c.h"

#define VERIFY_SILENCE_MS 30000

/* Returns what answered. Blocks: for a worker. No error repeats the key. */
ValidatedEndpoint *verify_route(const Egress__InferenceRoute *, const atomic_bool *cancelled,
                                struct arena *, struct error *);
