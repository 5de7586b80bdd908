/* What we use of libcurl. None may be called until libcurl_load has succeeded. */
#pragma once

#include <curl/curl.h>

#include "base/library.h"

#define LIBCURL_FUNCTIONS(X)      \
    X(curl_, easy_cleanup)        \
    X(curl_, easy_getinfo)        \
    X(curl_, easy_init)           \
    X(curl_, easy_setopt)         \
    X(curl_, easy_strerror)       \
    X(curl_, free)                \
    X(curl_, global_init)         \
    X(curl_, multi_add_handle)    \
    X(curl_, multi_cleanup)       \
    X(curl_, multi_info_read)     \
    X(curl_, multi_init)          \
    X(curl_, multi_perform)       \
    X(curl_, multi_poll)          \
    X(curl_, multi_remove_handle) \
    X(curl_, multi_strerror)      \
    X(curl_, multi_wakeup)        \
    X(curl_, slist_append)        \
    X(curl_, slist_free_all)      \
    X(curl_, url)                 \
    X(curl_, url_cleanup)         \
    X(curl_, url_get)             \
    X(curl_, url_set)

extern struct libcurl {
    LIBCURL_FUNCTIONS(LIBRARY_POINTER)
} libcurl;

int libcurl_load(struct error *);
