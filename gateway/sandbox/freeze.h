/*
 * Keeps every process of a sandbox stopped. It is frozen for as long as anyone holds it so, and
 * meanwhile new commands and file calls wait in its supervisor, and timeouts stand still.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/*
 * `error` is NULL once every process has stopped. With an error, which may come before or after
 * that and is the last call, the sandbox is not held. The hold may be released from here.
 */
typedef void freeze_changed(void *context, const struct error *error);

/* Whether the sandbox is running, with a supervisor that can do this. */
int freeze_check(const struct sandbox *, struct error *);

/* This hold ends with the link, and so with the gateway. */
struct freeze *freeze_hold(struct sandbox *, freeze_changed *, void *context, struct error *);

/* This one outlasts the link. There is only one: it takes the place of any that did. */
struct freeze *freeze_hold_lasting(struct sandbox *, freeze_changed *, void *context,
                                   struct error *);

/* Frees a hold, whatever has become of it. Takes NULL. */
void freeze_release(struct freeze *);
