/*
 * A sandbox's way out. Each connection that its supervisor catches is handed to a nacre-egress of
 * the sandbox's own, which is started for the first and ends when it has been idle.
 */
#pragma once

#include "gateway/sandbox/link.h"
#include "gateway/sandbox/sandbox.h"

/* `error` is NULL on success. By then the sandbox may be gone. */
typedef void egress_refreshed(void *context, const struct error *error);

/*
 * Says that something which configure.h reads has changed. `done`, which may be NULL, is called
 * once, on a later turn of the loop, when every open connection is bound by the change.
 */
void egress_refresh(struct sandbox *, egress_refreshed *done, void *context);

/* The same for every sandbox. For store_after_news. */
void egress_refresh_all(void *unused);

/* What the supervisor sends. The descriptor is taken, or left to be closed. */
void egress_take_connection(struct sandbox *, const Link__Outbound *, struct frame_fds *);
bool egress_allows_lookup(struct sandbox *, const char *name);

/* Ends every connection. This must come before the sandbox's link is closed. */
void egress_close(struct sandbox *);
