/*
 * A command's pseudo-terminal, relayed to and from its pipes. Each direction holds one small
 * buffer and reads no more until that is written, so a slow reader holds back the writer.
 */
#pragma once

#include "base/error.h"
#include "nacre/link.pb-c.h"

struct terminal;

/* Takes the pipes, even when it fails. */
struct terminal *terminal_open(const Link__Resize *, int input, int output, struct error *);

/* The command's side. It does not become the caller's. */
int terminal_device(const struct terminal *);

void terminal_resize(struct terminal *, const Link__Resize *);

/* The command has ended: calls `flushed`, maybe at once, when all that it wrote is in the pipe. */
void terminal_finish(struct terminal *, void (*flushed)(void *), void *context);

/* Processes that still have the terminal can go on writing to it. May be called from `flushed`. */
void terminal_close(struct terminal *);
