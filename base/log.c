#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define LOG_MAX_LINE 2048

static const char *const level_names[] = { "ERROR", "WARN", "INFO", "DEBUG", "TRACE" };
static enum log_level threshold = LOG_LEVEL_INFO;

int
log_parse_level(const char *name, enum log_level *level, struct error *error)
{
    for (size_t i = 0; i < COUNT(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            *level = (enum log_level)i;
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID_ARGUMENT,
                     "\"%s\" is not one of: error, warn, info, debug, trace", name);
}

const char *
log_level_name(enum log_level level)
{
    return level_names[level];
}

void
log_set_level(enum log_level level)
{
    threshold = level;
}

/* Allocates nothing, because it also reports that memory has run out. */
static void PRINTF(2, 0) write_line(enum log_level level, const char *format, va_list arguments)
{
    char now[CLOCK_TEXT_SIZE], message[LOG_MAX_LINE], line[LOG_MAX_LINE];
    int saved = errno;

    (void)vsnprintf(message, sizeof(message), format, arguments);
    clock_format(clock_wall_ms(), now);

    size_t used = (size_t)snprintf(line, sizeof(line), "%s %-5s ", now, level_names[level]);
    used += text_escape(line + used, sizeof(line) - used, message);
    line[used++] = '\n';

    while (write(STDERR_FILENO, line, used) < 0 && errno == EINTR)
        continue;
    errno = saved;
}

void
log_at(enum log_level level, const char *format, ...)
{
    va_list arguments;

    if (level > threshold)
        return;
    va_start(arguments, format);
    write_line(level, format, arguments);
    va_end(arguments);
}

void
log_notice(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(LOG_LEVEL_INFO, format, arguments);
    va_end(arguments);
}

void
log_fatal(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(LOG_LEVEL_ERROR, format, arguments);
    va_end(arguments);
    _exit(1);
}
