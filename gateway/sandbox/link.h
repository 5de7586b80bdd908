/* The gateway's end of a link (proto/nacre/link.proto): the greeting, then its streams. */
#pragma once

#include "nacre/link.pb-c.h"
#include "proto/channel.h"

#define LINK_MAX_STREAMS 1024

struct link_events {
    /* A new supervisor has spoken. Unless this refuses it, link_configure follows, now or later. */
    int (*greeted)(void *context, const Link__Hello *, struct error *);

    void (*ready)(void *context, const Link__Ready *);
    void (*main_exited)(void *context, uint32_t code);

    /* Neither may close the link. Descriptors that are not taken are closed. */
    void (*outbound)(void *context, const Link__Outbound *, struct frame_fds *);
    bool (*allows_lookup)(void *context, const char *name);

    /* The first stream that needs running processes is about to open, or the last has closed. */
    void (*in_use)(void *context, bool);

    /*
     * Nothing follows, and the owner closes the link. It is UNAVAILABLE if the connection just
     * broke; any other code means that joining the same supervisor again would not help.
     */
    void (*lost)(void *context, const struct error *);
};

/* Takes the socket. */
struct link *link_open(int fd, const struct link_events *, void *context);

/* A supervisor that has greeted may wait for its orders for any time, until it is handed over. */
void link_set_aside(struct link *);
void link_hand_over(struct link *, const struct link_events *, void *context);

/* Gives a new supervisor its orders. */
int link_configure(struct link *, Link__Configure *, struct error *);

/* Whether the supervisor, which is ready, knows Freeze. */
bool link_can_freeze(const struct link *);

/* What `in_use` was last told. */
bool link_is_in_use(const struct link *);

/* Ends every stream with `why`. May be called from a callback. Takes NULL. */
void link_close(struct link *, const struct error *why);

/* Its owner embeds it, and sets the callbacks. */
struct link_stream {
    /* The message and the descriptors that are not taken last until this returns. */
    void (*received)(struct link_stream *, const Link__Up *, struct frame_fds *);

    /* The link has gone, and the stream with it. */
    void (*lost)(struct link_stream *, const struct error *);

    struct link *link; /* NULL unless it is open */
    uint64_t id;
    bool is_use;
};

/* Opens a stream with its first message. Takes the descriptors, which may be NULL. */
int link_open_stream(struct link *, struct link_stream *, Link__Down *, struct frame_fds *,
                     struct error *);

/*
 * Sends a later message, if the stream is still open. A supervisor that has left so much unread
 * that the message cannot be queued loses its link, on the loop's next turn.
 */
void link_send(struct link_stream *, Link__Down *);

/* Releases the stream, if it is still open. No callback follows. */
void link_close_stream(struct link_stream *);

/* A stream's Failure as an error, with a code that a supervisor has a right to give. */
void link_read_failure(const Link__Failure *, struct error *);

/* Fails unless the answer to a Dial has brought one stream socket. */
int link_check_dialled(const Link__Up *, const struct frame_fds *, struct error *);
