/* Running a command in a sandbox with our own stdin, stdout and stderr as its. */
#pragma once

#include "cli/context.h"

/* By --tty and --no-tty, and otherwise whether a person is at stdin and stdout. */
bool exec_wants_tty(const struct context *);

/* A request for a command in the named sandbox. With no words, it is for a login shell. */
ExecSandboxRequest *exec_request(struct context *, const char *sandbox, struct strings command);

/*
 * Returns the command's exit status, or -1. Input and output are streamed, at any length. If our
 * stdout loses its reader, the command is ended and the status is that of SIGPIPE.
 */
int exec_run(struct context *, ExecSandboxRequest *, struct error *);
