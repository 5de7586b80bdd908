/*
 * The messages that a client sends on a WebSocket whose endpoint has rules about them, or puts
 * secrets in them. Each is judged under the settings of its moment. The server's are not read.
 *
 * A refusal goes to the server as a close, in the client's name, and servers repeat its code to
 * the client. Nothing that the client sends after it goes on.
 */
#pragma once

#include "egress/exchange.h"
#include "http/websocket.h"

/* It starts zeroed but for the exchange, which is the upgrade. */
struct messages {
    const struct exchange *exchange;
    struct websocket_reader reader;
    struct ruling logged; /* the latest */
    bool refused;
};

/* A tunnel_filter, whose context is the struct messages. */
void messages_pass(void *context, struct buffer *input, struct buffer *output);

/* Whether a message that has begun to pass may go on under new settings. */
int messages_review(const struct messages *, struct ruling *);

/* Takes NULL. */
void messages_free(struct messages *);
