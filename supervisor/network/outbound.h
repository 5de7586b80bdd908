/*
 * Carries commands' TCP connections out. The filter stops each connect(2). One that stays in the
 * sandbox goes on untouched. Any other is connected to our own listener instead, and the accepted
 * end goes up the link with the caller's name and where it wanted to go. We relay no byte.
 *
 * That listener is also the proxy that the variables name. Whoever reaches it without our help is
 * an unknown caller.
 */
#pragma once

#include "base/error.h"

/* Above the ports that the kernel gives out, and far from those that servers choose. */
#define OUTBOUND_PROXY_PORT 63128

/* Takes the filter's listener. Calls are served from the event loop. */
int outbound_open(int listener, struct error *);

/* For a wait outside the event loop: returns when `fd` is readable or a call has been let go on. */
void outbound_wait_offline(int fd, int timeout_ms);
