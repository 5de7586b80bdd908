/*
 * The sandbox's name server, on 127.0.0.1. It asks the gateway whether the policy knows a name, and
 * if so answers with a made-up address (names.h). No question goes any further.
 */
#pragma once

#include <netinet/in.h>

#include "nacre/link.pb-c.h"

/*
 * Listens, and points /etc/resolv.conf here if it can be written, so it comes before privileges are
 * given up. A failure is only logged: clients that use the proxy need no names.
 */
void resolver_open(void);

void resolver_hear(const Link__LookupAnswer *);

/* The name that an address was made up for, or NULL. */
const char *resolver_name_of(struct in_addr);
