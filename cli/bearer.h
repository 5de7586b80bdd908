/* The user's token for a gateway that has an OpenID provider. nacre-login does the fetching. */
#pragma once

#include "cli/context.h"

/* Logs the user in, and saves the tokens. It may take minutes. */
int bearer_log_in(const char *gateway, struct error *);

/* For connection_set_bearer: the token for the context's gateway, renewed if it is about to end. */
const char *bearer_token(void *, struct error *);
