/* The inside of a call, for call.c, which sends and ends, and incoming.c, which admits and reads.
 */
#pragma once

#include "gateway/rpc/core.h"

struct outgoing {
    STAILQ_ENTRY(outgoing) entry;
    grpc_byte_buffer *bytes;
};

struct rpc_call {
    LIST_ENTRY(rpc_call) entry;
    grpc_call *core;
    const struct rpc_settings *settings;
    gpr_timespec arrived;
    const struct rpc_method *method;
    const ProtobufCMethodDescriptor *types;
    struct rpc_caller caller;
    const char *workspace; /* or NULL */
    struct call_origin origin;
    struct arena arena;

    const struct rpc_events *events;
    void *context;
    rpc_witness *witness;
    void *witness_context;
    rpc_witness *auditor;
    void *auditor_context;

    /* The handler has one, and so has each batch that the core has not completed. */
    unsigned references;

    struct completion closed;
    int core_cancelled;
    bool cancelled;

    struct completion sent;
    STAILQ_HEAD(, outgoing) queue; /* the first is with the core while `sending` */
    size_t queued_bytes;
    bool sending, sending_message, wants_headers, sent_headers, sent_status;

    bool ended, held;
    grpc_status_code status;
    grpc_slice status_text;
    grpc_metadata status_details;

    struct completion received;
    grpc_byte_buffer *incoming;
    bool wants_bytes;
    struct arena incoming_arena;
    size_t charged_bytes; /* its part of large_request_bytes */
};

/* Each batch takes a reference, which its completion releases. */
void call_start_batch(struct rpc_call *, const grpc_op *, size_t count, struct completion *);
void call_release(struct rpc_call *);

void call_cancel(struct rpc_call *, const struct error *why);

/* Returns the request, if the call may go on to its handler. */
void *call_admit(struct rpc_call *, struct arrival *, const struct rpc_settings *, struct error *);

void call_message_received(struct completion *);

/* Gives back its share of the memory for large requests. */
void call_refund(struct rpc_call *);
