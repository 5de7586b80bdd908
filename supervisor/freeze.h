/*
 * The link's Freeze streams. The sandbox is frozen while there is one, and meanwhile its commands'
 * timeouts stand still and new commands wait.
 */
#pragma once

#include "base/arena.h"
#include "base/frame.h"
#include "nacre/link.pb-c.h"

/* Obeys a message that has waited. What it leaves of the descriptors is closed. */
typedef void freeze_replay(const Link__Down *, struct frame_fds *);

void freeze_open(freeze_replay *);

/* The stream is answered, now or later. */
void freeze_begin(uint64_t stream, const Link__Freeze *);

/* Takes any stream, and drops what it has waiting. */
void freeze_release(uint64_t stream);

/* The link has gone. Only a lasting freeze stays. */
void freeze_release_all(void);
bool freeze_is_lasting(void);

/* If the message has to wait for the thaw, this takes its arena and descriptors and says so. */
bool freeze_defer(const Link__Down *, struct arena *, struct frame_fds *);
