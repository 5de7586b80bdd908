/*
 * Logging to stderr, from any thread. Each record is one line in one write, with its control
 * characters escaped, so text from a user or a sandbox cannot forge a line or drive a terminal.
 */
#pragma once

#include "base/error.h"

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO, /* the default */
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_TRACE,
};

int log_parse_level(const char *name, enum log_level *, struct error *);
const char *log_level_name(enum log_level); /* in capitals */
void log_set_level(enum log_level);

void log_at(enum log_level, const char *format, ...) PRINTF(2, 3);

#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_at(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Information that is logged at every level, because people and scripts wait for it. */
void log_notice(const char *format, ...) PRINTF(1, 2);

/* Logs an error and ends the process at once, with status 1. */
_Noreturn void log_fatal(const char *format, ...) PRINTF(1, 2);
