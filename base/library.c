#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static int
load(struct library *library, struct error *error)
{
    void *handle = dlopen(library->file, RTLD_NOW);
    bool is_whole = handle != NULL;

    for (size_t i = 0; is_whole && library->symbols[i] != NULL; i++) {
        void *function = dlsym(handle, library->symbols[i]);

        memcpy((void **)library->pointers + i, &function, sizeof(function));
        is_whole = function != NULL;
    }

    if (!is_whole)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "this needs %s; install it, and restart: %s", library->file, dlerror());
    library->is_loaded = true;
    return 0;
}

int
library_load(struct library *library, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    int result = library->is_loaded ? 0 : load(library, error);
    pthread_mutex_unlock(&lock);
    return result;
}
