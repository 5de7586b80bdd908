/*
 * A server of a few fixed pages over plain HTTP/1.1, on the event loop. Nobody is authenticated,
 * so a client gets one small request and a few seconds, and the oldest makes way for a new one.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct page {
    const char *path;
    const char *content_type;

    /* Returns the HTTP status. */
    unsigned (*write)(struct buffer *body);
};

/* `pages` ends with a row that has no path. The port stays open until the process ends. */
int pages_serve(const char *address, uint16_t port, const struct page *pages, struct error *);
