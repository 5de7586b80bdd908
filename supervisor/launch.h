/*
 * Starts one program as a shell would, but with no shell on the way: it is looked for in the
 * command's own PATH, and only a builtin or a script with no #! line is handed to the shell.
 */
#pragma once

#include <stdbool.h>

#include "supervisor/sandbox.h"
#include "supervisor/tree.h"

struct launch {
    const char *const *arguments; /* need not end with NULL */
    size_t n_arguments;           /* at least 1 */
    struct strings environment;
    const char *workdir;
    const Link__Files *files; /* if set, supervisor/files.h runs in place of a program */

    int streams[3]; /* stdin, stdout and stderr; they stay the caller's */
    bool terminal;  /* stdin becomes the controlling terminal */
    int ruleset;    /* a further layer of Landlock, or -1 */
};

/*
 * Fails only if no process could be made. One that cannot run the program says why on its stderr
 * and ends with 127 if there is no such program, else 126.
 */
int launch_start(const struct sandbox *, const struct launch *, struct tree *, struct error *);

/* Writes a line of the supervisor's to a command's stream. */
void launch_tell(int fd, const char *format, ...) PRINTF(2, 3);
