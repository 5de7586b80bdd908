/*
 * An SFTP server, so that an image need not have one. It runs in the built-in command for files,
 * and so as the sandbox's user under its policy: the kernel makes every decision.
 */
#pragma once

#include <stdbool.h>

/* Serves stdin and stdout. Returns whether the input ended between two requests. */
bool sftp_serve(void);
