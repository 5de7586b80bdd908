/*
 * The commands that have a stream on the link, from Exec to Release. The main process is stream 0,
 * which has no caller and is never released.
 */
#pragma once

#include "base/frame.h"
#include "supervisor/sandbox.h"

#define MAIN_STREAM 0

/* `exited` is called once for each command that is not released first, and never from a start. */
int commands_open(const struct sandbox *, void (*exited)(uint64_t stream, Link__Exit *),
                  struct error *);

/* Takes those of the three pipes that it keeps; the caller closes the rest. */
int command_start(uint64_t stream, const Link__Exec *, struct frame_fds *pipes, struct error *);
int command_start_files(uint64_t stream, const Link__Files *, struct frame_fds *pipes,
                        struct error *);

/* Its Exit is reported through supervisor/attachment.h, which has the other ends of its pipes. */
int command_start_main(const Link__Exec *, struct error *);

/* The same in two steps, between which clients may attach. Only the first release counts. */
int command_hold_main(struct error *);
bool command_main_is_held(void);
void command_release_main(const Link__Exec *);

/* A stream that is not known is passed over: its start may have failed. */
void command_resize(uint64_t stream, const Link__Resize *);
void command_signal(uint64_t stream, uint32_t number);
void command_end_input(uint64_t stream);
void command_release(uint64_t stream);
void commands_release_all(void);

/* Time that passes between the two calls counts for no command that is running. */
void commands_pause_timeouts(bool paused);

/* Collects the processes that have ended, orphans included. */
void commands_reap(void);
