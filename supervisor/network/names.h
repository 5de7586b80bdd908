/*
 * Made-up addresses in 198.19.0.0/16, which the internet does not use, each standing for a name.
 * They tell which name a command means when it connects without the proxy. Pure.
 *
 * A zeroed one is empty and ready. Past NAMES_MAX the oldest is forgotten, and its address stands
 * for nothing until all the others have been used.
 */
#pragma once

#include <netinet/in.h>

#include "base/table.h"

#define NAMES_MAX 4096

struct names {
    struct table by_name;
    struct name **ring;
    uint16_t next;
};

struct in_addr names_address(struct names *, const char *text);

/* NULL if the address stands for none. */
const char *names_find(const struct names *, struct in_addr);

void names_free(struct names *);
