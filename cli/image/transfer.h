/* A call that brings an image into a driver: data goes up while progress comes down. */
#pragma once

#include "cli/context.h"
#include "cli/progress.h"
#include "nacre/images.pb-c.h"

#define IMAGES(name, reply) METHOD("nacre.v1.Images", name, reply)

struct transfer {
    struct context *context;
    struct call *call;
    struct strings names; /* of the images, once it has finished; in the context's arena */

    struct buffer unsent;
    uint64_t sent;
    struct progress progress;
    char news[256];
    bool has_ended;
};

#define cleanup_transfer CLEANUP(transfer_free)

/* The transfer starts zeroed. `request` is the call's first message. */
int transfer_start(struct transfer *, struct context *, struct method, const void *request,
                   struct error *);
void transfer_free(struct transfer *);

/* These wait while the gateway is behind, and fail with its error as soon as it has one. */
int transfer_send(struct transfer *, const void *data, size_t size, struct error *);

/* Sends `limit` bytes of a file or pipe, or fewer if it ends. Returns how many, or -1. */
int64_t transfer_send_file(struct transfer *, int fd, uint64_t limit, struct error *);

int transfer_finish(struct transfer *, struct error *);

/* What --driver names, or "". */
const char *transfer_driver(const struct context *);
