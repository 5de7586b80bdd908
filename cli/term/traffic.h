/* Takes apart a line that gateway/egress/decisions.c has put in a sandbox's log. Pure. */
#pragma once

#include "base/arena.h"

struct traffic {
    const char *verdict; /* such as DENIED */
    const char *target;  /* HOST:PORT, or METHOD HOST:PORT/PATH */
    const char *program; /* may be "" */
};

/*
 * False if the line is about something else. A sandbox chooses the names of its programs: if the
 * line can be read in two ways, all that follows the verdict is left in `target`.
 */
bool traffic_parse(const char *line, struct arena *, struct traffic *);
