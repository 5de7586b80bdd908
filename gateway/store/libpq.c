#include "gateway/store/libpq.h"

struct libpq libpq;

static struct library library = LIBRARY("libpq.so.5", libpq, LIBPQ_FUNCTIONS);

int
libpq_load(struct error *error)
{
    return library_load(&library, error);
}
