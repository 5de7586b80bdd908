#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static enum error_code
code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case EEXIST:
        return ERROR_ALREADY_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERROR_PERMISSION_DENIED;
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSPC:
        return ERROR_RESOURCE_EXHAUSTED;
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
        return ERROR_UNAVAILABLE;
    case ETIMEDOUT:
        return ERROR_DEADLINE_EXCEEDED;
    default:
        return ERROR_INTERNAL;
    }
}

/* Builds the message aside, so that an argument may be the error's own old message. */
static void PRINTF(3, 0)
    compose(struct error *error, const char *cause, const char *format, va_list arguments)
{
    char message[sizeof(error->message)] = "";

    (void)vsnprintf(message, sizeof(message), format, arguments);
    if (cause != NULL) {
        size_t used = strlen(message);

        if (snprintf(message + used, sizeof(message) - used, ": %s", cause) < 0)
            message[used] = '\0';
    }
    memcpy(error->message, message, sizeof(message));
}

static int
classify(struct error *error, enum error_code code, int number, const char *field)
{
    error->code = code;
    error->number = number;
    (void)snprintf(error->field, sizeof(error->field), "%s", field);
    return -1;
}

int
error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, NULL, format, arguments);
    va_end(arguments);
    return classify(error, code, 0, "");
}

int
error_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    char scratch[128];
    va_list arguments;

    va_start(arguments, format);
    compose(error, strerror_r(number, scratch, sizeof(scratch)), format, arguments);
    va_end(arguments);
    return classify(error, code_of_errno(number), number, "");
}

int
error_invalid(struct error *error, const char *field, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, NULL, format, arguments);
    va_end(arguments);
    error_wrap(error, "%s", field);
    return classify(error, ERROR_INVALID_ARGUMENT, 0, field);
}

int
error_wrap(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, error->message, format, arguments);
    va_end(arguments);
    return -1;
}

const char *
error_code_name(enum error_code code)
{
    static const char *const names[] = {
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    };

    return names[(size_t)code < COUNT(names) ? code : ERROR_UNKNOWN];
}
