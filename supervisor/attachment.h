/*
 * The main process's input and output, and the streams that are attached to them.
 *
 * Its latest output is kept, and each new attachment gets that first. A slow one holds the process
 * back; with none, nothing does. One attachment at a time has control, and may type. The process's
 * input never ends, so that it outlives them all.
 */
#pragma once

#include "base/frame.h"
#include "nacre/link.pb-c.h"

/*
 * Gives the three pipes for the main process. `exited` is called for each attachment that ends by
 * itself, and for MAIN_STREAM once they have had time to see the end: that may stop the sandbox.
 */
int attachments_open(struct frame_fds *pipes, void (*exited)(uint64_t stream, Link__Exit *),
                     struct error *);

/* Gives the first attachment that time even if it has yet to come. */
void attachments_expect_one(void);

/* The main process has ended, and all that it wrote is in its pipes. */
void attachments_hear_exit(const Link__Exit *);

/* Whether there is a main process, and no attachment has seen it end. */
bool attachments_are_possible(void);

/* Takes the three pipes if it succeeds. */
int attachment_start(uint64_t stream, const Link__Exec *, struct frame_fds *pipes, struct error *);

/* These take any stream. */
bool attachment_has_control(uint64_t stream);
void attachment_release(uint64_t stream);

void attachments_release_all(void);
