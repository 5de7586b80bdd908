#include "drivers/local/launcher/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

static int report = STDERR_FILENO;

void
report_open(void)
{
    report = must(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "keep stderr");
}

void
die(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)dprintf(report, "%s\n", xvasprintf(format, arguments));
    va_end(arguments);
    _exit(1);
}

int
must(long result, const char *action, ...)
{
    int number = errno;
    va_list arguments;

    if (result >= 0)
        return (int)result;

    va_start(arguments, action);
    char *text = xvasprintf(action, arguments);
    va_end(arguments);
    die("cannot %s: %s", text, strerror(number));
}
