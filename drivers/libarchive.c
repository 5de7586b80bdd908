#include "drivers/libarchive.h"

struct libarchive libarchive;

static struct library library = LIBRARY("libarchive.so.13", libarchive, LIBARCHIVE_FUNCTIONS);

int
libarchive_load(struct error *error)
{
    return library_load(&library, error);
}
