/*
 * An SSH channel, joined to a command's pipes or to a socket in the sandbox.
 *
 * Almost any call into libssh may read packets and run callbacks. So a callback only notes what has
 * happened, and bytes move and channels end in channels_serve alone. Nothing is read from either
 * side until the other has taken what came before.
 */
#pragma once

#include <libssh/callbacks.h>
#include <libssh/libssh.h>

#include "ssh/command.h"
#include "ssh/gateway.h"
#include "ssh/tally.h"

#define CHANNELS_MAX 256
#define CHANNEL_FDS 3

/* The sandbox's stdout or stderr. */
struct outlet {
    int fd;
    bool ended;
    struct buffer unsent;
    size_t owed; /* after the exit: how much of what the command wrote is still unread */
};

struct channel {
    TAILQ_ENTRY(channel) entry;
    ssh_channel ssh;
    struct ssh_channel_callbacks_struct callbacks;
    uint64_t stream;
    struct command command; /* unused by a tunnel */
    bool is_tunnel;

    int input; /* for a tunnel, the same socket as its first outlet */
    struct buffer unwritten;
    uint32_t n_unread; /* bytes that libssh holds for us */
    bool input_ends, input_ended;

    struct outlet outlets[2];
    bool exited;
    uint32_t status;
    struct tally tally;

    bool closed_by_us, closed_by_client;
    const struct pollfd *polled; /* CHANNEL_FDS of them, or NULL if it is newer than the poll */
};

/* A channel that is not yet open, and has nothing behind it. NULL if there are too many. */
struct channel *channel_create(ssh_session);

/* Starts what takes three pipes. */
void channel_start(struct channel *, Link__Down__BodyCase, void *body);

/* Ends a channel as a command that could not be run, with a line on its stderr. */
void channel_fail(struct channel *, const char *message);

void channels_hear(const Link__Up *, struct frame_fds *);

/* Fills in what to wait for, and returns how many. The array lasts until channels_serve. */
size_t channels_awaited(struct pollfd *, bool may_send);
void channels_serve(void);
