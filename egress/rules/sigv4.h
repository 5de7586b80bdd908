/* AWS's Signature Version 4, in a request's Authorization header. Pure. */
#pragma once

#include "http/message.h"

struct sigv4 {
    const char *key_id;
    const char *key;
    const char *token; /* of a session, or NULL */
    const char *service;
    const char *region;
    const char *payload; /* such as UNSIGNED-PAYLOAD, or NULL for the body's hash */
    int64_t time_ms;
};

/* Replaces whatever signature the head has. It has a method, an authority and an origin's target.
 */
void sigv4_sign(const struct sigv4 *, struct head *, struct slice body, struct arena *);

/* The region that a host of AWS names, or NULL. */
const char *sigv4_region(struct arena *, const char *host);
