/* The loopback port to which a provider sends the browser back (RFC 8252). */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define REDIRECT_PATH "/callback"
#define REDIRECT_TIMEOUT_SECONDS 300

/* Serves the listener until a request brings `state`, and returns that request's query. */
const char *redirect_await(int listener, const char *state, struct arena *, struct error *);
