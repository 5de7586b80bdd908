/* What a client asks of a session channel: a terminal and variables, and then what to run. */
#pragma once

#include "base/arena.h"
#include "nacre/link.pb-c.h"

struct channel;

struct command {
    struct arena arena;
    struct strings environment;
    Link__Resize *terminal; /* or NULL */
    bool read_only;
    bool started;
};

/* Makes the channel answer those requests. */
void command_await(struct channel *);
