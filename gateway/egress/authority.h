/* The certificate authority that one sandbox trusts, and with which its egress opens TLS. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "nacre/records.pb-c.h"

/* Gives the record one, in the arena. It is quick enough for the event loop. */
int authority_issue(SandboxRecord *, struct arena *, struct error *);
