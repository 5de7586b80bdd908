#include "drivers/libcurl.h"

struct libcurl libcurl;

static struct library library = LIBRARY("libcurl.so.4", libcurl, LIBCURL_FUNCTIONS);

int
libcurl_load(struct error *error)
{
    return library_load(&library, error);
}
