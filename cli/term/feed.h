/*
 * Keeps an overview up to date over a connection of its own, and carries decisions back. Only
 * connecting blocks. When the gateway goes away, the feed tries again until it is back.
 */
#pragma once

#include "cli/context.h"
#include "cli/term/overview.h"

struct feed;

/* Fails if the gateway cannot be reached now, or refuses the workspace. */
struct feed *feed_open(const struct options *, struct overview *, struct error *);
void feed_close(struct feed *);

/* As connection_wait, after which it takes in what has arrived. */
int feed_wait(struct feed *, struct pollfd *fds, size_t count, int timeout_ms, struct error *);

/* One decision is under way at a time. Its result becomes the overview's notice. */
void feed_decide(struct feed *, const struct item *, bool approves);
