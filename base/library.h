/*
 * Shared libraries that are loaded at their first use. Most gateways never call libcurl, libarchive
 * or libpq, which bring some thirty more with them.
 *
 * A list names the functions, each as a prefix and the rest:
 *
 *     #define FUNCTIONS(X) X(curl_, easy_init) X(curl_, easy_cleanup)
 *
 * From it come a struct of pointers with the types of the library's own header, and the names with
 * which library_load fills it.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define LIBRARY_POINTER(prefix, name) __typeof__(prefix##name) *(name);
#define LIBRARY_SYMBOL(prefix, name) #prefix #name,

#define LIBRARY(file, pointers, list)                                                \
    {                                                                                \
        file, &(pointers), (const char *const[]){ list(LIBRARY_SYMBOL) NULL }, false \
    }

struct library {
    const char *file;
    void *pointers;
    const char *const *symbols;
    bool is_loaded;
};

/* From any thread. After one success the pointers hold for good; after a failure it tries anew. */
int library_load(struct library *, struct error *);
