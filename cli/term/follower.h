/* Keeps one sandbox's status, network decisions and drafts up to date in an overview. */
#pragma once

#include "cli/rpc/call.h"
#include "cli/term/overview.h"

struct follower;

struct follower *follower_new(struct overview *, const ObjectMeta *sandbox);

/* Takes its drafts out of the overview too. */
void follower_free(struct follower *);

/* Starts whatever calls are not running. Its log goes on from the last line that it had. */
void follower_start(struct follower *, struct connection *);

/* Ends them, as is needed before the connection is closed. */
void follower_stop(struct follower *);

/* Takes what has arrived, without waiting. */
void follower_poll(struct follower *);
