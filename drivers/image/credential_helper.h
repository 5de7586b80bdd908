/* Asks a docker-credential-NAME program for a login. Only credentials.c uses this. */
#pragma once

#include "drivers/image/credentials.h"

/* Returns as credentials_find does. */
int credential_helper_get(struct credentials *, struct arena *, const char *name,
                          const char *server, struct error *);
