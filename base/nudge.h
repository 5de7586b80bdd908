/*
 * Keeps an event loop from waiting in close.
 *
 * A sandbox can hand over a socket that is set to linger, with bytes that nobody takes. Whoever
 * closes it last then waits for as long as the sandbox chose. No check can prevent that: the sender
 * may set the option later, or put the socket inside another, and the kernel itself closes those
 * that a reader has no room for. But a signal ends the wait, and the socket is closed all the same.
 * So while the loop has work, its thread gets a signal that does nothing, at short intervals.
 */
#pragma once

#include "base/error.h"

struct uv_loop_s;

/* On the loop's thread. Only one loop of a process can be nudged. */
int nudge_open(struct uv_loop_s *, struct error *);

/* Comes before every callback, since any may close what a sandbox has sent. Harmless if unopened.
 */
void nudge_start(void);

/* For when the loop has ended. While it runs, nudging stops by itself. */
void nudge_stop(void);
