/*
 * gRPC calls, as handlers see them. Nothing outside this folder knows of gRPC's core.
 *
 * A handler gets a call together with its first message, checked and in the newest dialect. It owns
 * the call until it ends it with exactly one of rpc_reply, rpc_finish and rpc_fail, which it must
 * do even if the caller has gone; it may not touch the call or its arena afterwards. Everything
 * here runs on the event loop, and no function here calls back before it has returned.
 */
#pragma once

#include "proto/dialect.h"

#define RPC_MAX_REQUEST (64 * MIB)

struct rpc_call;

/* Each role may do all that those before it may. */
enum role {
    ROLE_INVITED, /* holds a token, and can only enrol */
    ROLE_USER,
    ROLE_WORKSPACE_ADMIN, /* for a method only: an admin of the workspace that the request names */
    ROLE_ADMIN,
};

/* Who is calling, by their certificate or their token. */
struct rpc_caller {
    const char *name;
    enum role role;
    bool is_relayed;     /* it called another gateway, which vouches for it */
    bool replaces_ports; /* it is NVIDIA's CLI, which takes every URL to be on the port it called */

    /* NULL for a certificate's holder. The rest is what the token says. */
    const char *token;
    const char *display_name;
    struct strings roles;
    struct strings scopes;
};

typedef void rpc_handler(struct rpc_call *, const void *request);

/* Names the gateway that is to serve a call: NULL for this one, "" if none can just yet. */
typedef const char *rpc_locator(struct rpc_call *, const void *request);

struct rpc_method {
    const ProtobufCServiceDescriptor *service;
    const char *name;
    enum role role; /* the least that may call it */
    rpc_handler *handle;
    rpc_locator *locate; /* NULL if any gateway will do */
};

const struct rpc_method *rpc_method(const struct rpc_call *);
const struct rpc_caller *rpc_caller(const struct rpc_call *);
const ProtobufCMessageDescriptor *rpc_reply_type(const struct rpc_call *);

/* Notes the workspace that the call works in, for rpc_cancel_calls. */
void rpc_set_workspace(struct rpc_call *, const char *workspace);

/*
 * Gives `why` to a caller's open calls, but for `spared`, and each handler soon hears that its call
 * is cancelled. A workspace narrows that to the calls that a user has there.
 */
void rpc_cancel_calls(const char *caller, const char *workspace, const struct rpc_call *spared,
                      const struct error *why);

/* One observer hears of each rpc_cancel_calls, for what a caller has open that is no call. */
typedef void rpc_cancellation(const char *caller, const char *workspace, const struct error *why);
void rpc_observe_cancellations(rpc_cancellation *);

/* Holds the request, and whatever else should last as long as the call. */
struct arena *rpc_arena(struct rpc_call *);

/* Ends the call with OK, after one last message. */
void rpc_reply(struct rpc_call *, const void *message);

/* Ends the call with OK, after what was sent. */
void rpc_finish(struct rpc_call *);

/* Ends the call with the error's code, message and field, after what was sent. */
void rpc_fail(struct rpc_call *, const struct error *);

/* What to end a cancelled call with. */
extern const struct error rpc_caller_gone;

/* Told how a call ends, just before it does. One of `reply` and `error` is NULL, or both are. */
typedef void rpc_witness(void *context, const void *reply, const struct error *error);

/* Holds back the call's end, once the witness has seen it, until rpc_proceed. */
void rpc_hold_end(struct rpc_call *, rpc_witness *, void *context);
void rpc_proceed(struct rpc_call *);

/* The audit log's own witness, which comes first and holds nothing back; and its context. */
void rpc_set_auditor(struct rpc_call *, rpc_witness *, void *context);
void *rpc_auditor(const struct rpc_call *);

/* What a call that takes time, or streams, wants to hear of. Each may be NULL. */
struct rpc_events {
    /* The caller has gone, or its deadline has passed. The handler still ends the call. */
    void (*cancelled)(void *context);

    /* rpc_is_congested has turned false. */
    void (*drained)(void *context);

    /* After rpc_receive: the next message, valid until the one after it, or NULL for the end. */
    void (*received)(void *context, const void *message);
};

void rpc_attend(struct rpc_call *, const struct rpc_events *, void *context);

/* Whether the caller has gone already. */
bool rpc_is_cancelled(const struct rpc_call *);

/* Queues a copy of a message. A handler with more to send stops while the call is congested. */
void rpc_send(struct rpc_call *, const void *message);
bool rpc_is_congested(const struct rpc_call *);

/* Sends the headers now, rather than with the first message. */
void rpc_send_headers(struct rpc_call *);

/* Asks for one more message. A malformed one cancels the call, with a status that says why. */
void rpc_receive(struct rpc_call *);
