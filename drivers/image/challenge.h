/* What a registry's WWW-Authenticate header asks for. Pure: no I/O. */
#pragma once

#include "base/arena.h"

struct challenge {
    enum {
        CHALLENGE_UNKNOWN,
        CHALLENGE_BASIC,
        CHALLENGE_BEARER,
    } scheme;

    /* Each is "" if it is absent. */
    const char *realm;
    const char *service;
};

/* Of several challenges in the header, a Bearer wins. */
struct challenge challenge_parse(struct arena *, const char *header);
