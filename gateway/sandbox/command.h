/*
 * A command running in a sandbox, and the pipes to it.
 *
 * Neither direction is buffered here. Input is written from the owner's own memory, and output is
 * read only while the owner has not paused it, so a slow caller stalls its command and nothing
 * else.
 */
#pragma once

#include "gateway/sandbox/link.h"

/* The owner may free the command from any of these. None runs within a command_ call. */
struct command_events {
    /* `fd` is 1 or 2. The bytes last until this returns. */
    void (*output)(void *context, int fd, struct slice bytes);

    /* What command_write was given has been taken, or dropped because nothing reads it. */
    void (*input_taken)(void *context);

    /* After all of the output, and last. One of the two is NULL. */
    void (*ended)(void *context, const Link__Exit *, const struct error *);
};

/* `request` is a message that takes three pipes, as Exec does. */
struct command *command_start(struct link *, Link__Down *request, const struct command_events *,
                              void *context, struct error *);

/* The bytes stay valid, and no more are given, until input_taken. */
void command_write(struct command *, struct slice bytes);
void command_write_both(struct command *, struct slice first, struct slice second);

/* Gives the command the end of its input, after what was written. */
void command_end_input(struct command *);

void command_pause_output(struct command *, bool paused);
void command_resize(struct command *, uint32_t columns, uint32_t rows);

/* Kills the command's whole tree, unless it has exited. Takes NULL. */
void command_free(struct command *);
