/*
 * The launcher dies at its first error, so that a half-built sandbox never runs. It tells the
 * driver why on a descriptor that closes by itself when the supervisor starts: silence is success.
 */
#pragma once

#include "base/error.h"

/* Keeps the present stderr for the report, whatever becomes of descriptor 2. */
void report_open(void);

_Noreturn void die(const char *format, ...) PRINTF(1, 2);

/* Returns `result` unless it is negative. Then it dies with "cannot ACTION: " and errno's text. */
int must(long result, const char *action, ...) PRINTF(2, 3);
