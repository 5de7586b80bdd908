/* Asking one of the user's programs, such as a helper that knows a credential. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define PROGRAM_PATIENCE_MS 20000
#define PROGRAM_MAX_ANSWER (256 * KIB)

/*
 * Runs arguments[0] from the PATH, with a question of a line or so as its input, and collects its
 * output. What it writes to stderr is dropped. The variables that may hold the database's password
 * are kept from it. Returns its wait status, or -1.
 */
int program_ask(const char *const *arguments, const char *const *environment, const char *question,
                struct buffer *answer, struct error *);
