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
 * For a command that has tidying to do. The first SIGINT, SIGTERM or SIGHUP from now on takes
 * effect only at interrupt_deliver. A second one takes effect at once.
 */
int interrupt_defer(struct error *);

/* For a child of fork, which has no tidying to do: signals take effect at once again. */
void interrupt_undefer(void);

/* Whether a deferred signal, new or earlier, makes connection_wait fail. At first it does not. */
void interrupt_set_cancelling(bool);

/* Readable if waits are to be cancelled; or -1. */
int interrupt_fd(void);

/* Whether a signal was deferred, and ending the program by it if so. */
bool interrupt_is_pending(void);
void interrupt_deliver(void);
