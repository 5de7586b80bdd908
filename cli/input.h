/*
 * Whether a command's input is sent whole or streamed. An approver sees only what comes with the
 * request, so for a sandbox that requires approval the input is read first, as far as it will go.
 */
#pragma once

#include "cli/context.h"

enum input_plan {
    INPUT_FAILED = -1,
    INPUT_WHOLE,    /* all of it is in the request */
    INPUT_STREAMED, /* the rest is still to be read from stdin */
    INPUT_OPTIONAL, /* the same, but it is a terminal that the command may do without */
};

/* What it reads is put in the request. */
enum input_plan input_prepare(struct context *, ExecSandboxRequest *, struct error *);
