/*
 * Signals that end the program. Each first puts the terminal back (cli/terminal.h), and then ends
 * the program in the usual way, so that a shell sees which signal it was.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Also turns SIGPIPE into the error EPIPE. A signal that is being ignored stays so. */
void interrupt_install(void);

/*
 * For a command that has tidying to do. The first SIGINT, SIGTERM or SIGHUP from now on only makes
 * connection_wait fail, and takes effect at interrupt_deliver. A second one takes effect at once.
 */
int interrupt_defer(struct error *);

/* Readable while a deferred signal has not been taken; -1 if signals are not deferred. */
int interrupt_fd(void);

/* Always fails, with ERROR_CANCELLED. */
int interrupt_take(struct error *);

/* Whether a signal was deferred, and ending the program by it if so. */
bool interrupt_is_pending(void);
void interrupt_deliver(void);
