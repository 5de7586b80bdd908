/*
 * One error object, which gains context as it rises.
 *
 * A function that can fail takes a `struct error *` last and returns -1 or NULL after filling it.
 * The object holds no allocation: keep it on the stack, copy it by assignment, and never free it.
 * The setters all return -1, so that a failure is one statement:
 *
 *     if (fd < 0)
 *         return error_errno(error, "cannot open %s", path);
 */
#pragma once

#include "base/macros.h"

/* These have the numbers of gRPC's status codes, and reach a caller as such. */
enum error_code {
    ERROR_NONE,
    ERROR_CANCELLED,
    ERROR_UNKNOWN,
    ERROR_INVALID_ARGUMENT,
    ERROR_DEADLINE_EXCEEDED,
    ERROR_NOT_FOUND,
    ERROR_ALREADY_EXISTS,
    ERROR_PERMISSION_DENIED,
    ERROR_RESOURCE_EXHAUSTED,
    ERROR_FAILED_PRECONDITION,
    ERROR_ABORTED,
    ERROR_OUT_OF_RANGE,
    ERROR_UNIMPLEMENTED,
    ERROR_INTERNAL,
    ERROR_UNAVAILABLE,
    ERROR_DATA_LOSS,
    ERROR_UNAUTHENTICATED,
};

struct error {
    enum error_code code;
    int number;         /* the errno behind it, or 0 */
    char field[96];     /* the request's field at fault, or "" */
    char message[1024]; /* what failed, on what, and what to do; cut if it is longer */
};

int error_set(struct error *, enum error_code, const char *format, ...) PRINTF(3, 4);

/* Appends ": " and the text of errno, and picks the code that suits it. */
int error_errno(struct error *, const char *format, ...) PRINTF(2, 3);

/* INVALID_ARGUMENT, with the message "FIELD: ...". */
int error_invalid(struct error *, const char *field, const char *format, ...) PRINTF(3, 4);

/* Puts "CONTEXT: " in front of the message that is there. */
int error_wrap(struct error *, const char *format, ...) PRINTF(2, 3);

/* "NOT_FOUND" and the like. */
const char *error_code_name(enum error_code);
