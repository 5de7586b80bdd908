/* What we use of libpq. None may be called until libpq_load has succeeded. */
#pragma once

#include <libpq-fe.h>

#include "base/library.h"

#define LIBPQ_FUNCTIONS(X)    \
    X(PQ, backendPID)         \
    X(PQ, clear)              \
    X(PQ, connectdbParams)    \
    X(PQ, conninfoFree)       \
    X(PQ, conninfoParse)      \
    X(PQ, consumeInput)       \
    X(PQ, errorMessage)       \
    X(PQ, finish)             \
    X(PQ, flush)              \
    X(PQ, freemem)            \
    X(PQ, getisnull)          \
    X(PQ, getlength)          \
    X(PQ, getResult)          \
    X(PQ, getvalue)           \
    X(PQ, isBusy)             \
    X(PQ, notifies)           \
    X(PQ, ntuples)            \
    X(PQ, resultErrorField)   \
    X(PQ, resultErrorMessage) \
    X(PQ, resultStatus)       \
    X(PQ, sendQuery)          \
    X(PQ, sendQueryParams)    \
    X(PQ, serverVersion)      \
    X(PQ, setnonblocking)     \
    X(PQ, setNoticeProcessor) \
    X(PQ, socket)             \
    X(PQ, status)

extern struct libpq {
    LIBPQ_FUNCTIONS(LIBRARY_POINTER)
} libpq;

int libpq_load(struct error *);
