/*
 * gRPC calls of every shape, on a connection.
 *
 * Memory is bounded both ways. The gateway may send only a window ahead of what call_poll has
 * taken, and a sender that heeds call_has_room queues little more than one message.
 */
#pragma once

#include "cli/rpc/connection.h"
#include "proto/wire.h"

#define CALL_NO_DEADLINE 0

struct method {
    const char *path;
    const ProtobufCMessageDescriptor *reply;
};

/* OPENSHELL(GetSandbox, sandbox_response) is that RPC, which answers with a SandboxResponse. */
#define METHOD(service, name, reply) \
    ((struct method){ "/" service "/" #name, &reply##__descriptor })
#define OPENSHELL(name, reply) METHOD("openshell.v1.OpenShell", name, reply)

enum call_state {
    CALL_FAILED = -1,
    CALL_ENDED,   /* with the status OK, and every message has been taken */
    CALL_MESSAGE, /* one was taken */
    CALL_WAITING, /* try again after connection_wait */
};

struct call;

#define cleanup_call CLEANUP(call_free)

/* A call that cannot start fails at its first call_poll. */
struct call *call_start(struct connection *, struct method, int64_t timeout_ms);

/* The same for a call with one request, which it queues. */
struct call *call_ask(struct connection *, struct method, const void *request, int64_t timeout_ms);

/* Cancels the call if it is still running, and leaves NULL. */
void call_free(struct call **);

/* Queues a copy. It is dropped if the call has ended: call_poll tells why. */
void call_send(struct call *, const void *message);

/* Whether the call wants more messages now. One that has ended never does. */
bool call_has_room(const struct call *);

/* Says that no more messages will be sent. */
void call_half_close(struct call *);

/* Whether the call is running with nothing received that is yet to be taken. */
bool call_is_silent(const struct call *);

/* Takes the next message, if there is one, into the arena. `message` points to a pointer. */
enum call_state call_poll(struct call *, struct arena *, void *message, struct error *);

/* The same, but waits rather than return CALL_WAITING. */
enum call_state call_receive(struct call *, struct arena *, void *message, struct error *);

/* Half-closes a call that has a single reply, and waits for that and for the status. */
void *call_finish(struct call *, struct arena *, struct error *);
