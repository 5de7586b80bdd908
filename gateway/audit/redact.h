/* What of a command's text may stand in the audit log. Pure. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* A shorter value would be found everywhere, and is no secret. */
#define REDACT_MIN_SECRET 6

/* With more than these to look for, all of the text is hidden. */
#define REDACT_MAX_SECRETS 1024

/* How far past what is kept a secret is followed. One that goes on so long is taken to match. */
#define REDACT_LOOKAHEAD 64

/*
 * The first `most` bytes of the text, as UTF-8, with *** in place of each of the secrets and of the
 * value in each NAME=value.
 */
char *redact(struct slice text, size_t most, const struct strings *secrets, struct arena *);

/* Whether the command is an interpreter that takes its program from stdin. */
bool redact_stdin_is_script(const char *const *arguments, size_t count);
