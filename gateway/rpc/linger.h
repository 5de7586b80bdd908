/* Keeps connections that gRPC has closed, until their peers have all that was written to them. */
#pragma once

#include <stdbool.h>

/* From now until the process ends. */
void linger_begin(void);

bool linger_has_undelivered(void);
