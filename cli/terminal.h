/* The user's terminal: its size, its raw mode, and putting it back as it was. */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>

#include "base/error.h"

/* Whether `fd` is a terminal that understands colour and erasing a line. */
bool terminal_is_capable(int fd);

/* Whether stdin is a terminal that a background job, which we are, would be stopped for using. */
bool terminal_in_background(void);

/* That of the first standard descriptor that has one, else 80 by 24. */
struct winsize terminal_size(void);

/* Returns a descriptor that becomes readable when the size changes. Read a signalfd_siginfo. */
int terminal_watch_size(struct error *);

/* Makes every key on stdin, Ctrl-C included, arrive at once as a byte. */
int terminal_make_raw(struct error *);

/* Shows a line on stderr, in place of the last such line, until terminal_restore. */
void terminal_show_status(const char *line);

/* Undoes the two calls above. It is safe in a signal handler, and when there is nothing to undo. */
void terminal_restore(void);

/*
 * For a command that takes over the whole screen: notes the settings as they are now, and keeps the
 * bytes that give the screen back. NULL forgets them.
 */
void terminal_set_farewell(const char *bytes);

/* Sends those and puts the settings back, for a program that a signal is about to end. */
void terminal_bid_farewell(void);
