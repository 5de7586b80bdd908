/* What the files of this folder share: our side of gRPC's C core. */
#pragma once

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include "gateway/rpc/server.h"

/* What we give the core as a tag. `done` runs on the event loop. */
struct completion {
    void (*done)(struct completion *);
    bool succeeded;
};

/* A call that the core has handed over. */
struct arrival {
    grpc_call *core;
    grpc_metadata_array metadata;
    grpc_byte_buffer *request; /* NULL if the caller sent none */

    const struct rpc_method *method; /* NULL if we do not serve it */
    const ProtobufCMethodDescriptor *types;
    const char *path;
};

/* Takes the core's call and the request, and sees the call through. */
void call_begin(struct arrival *, const struct rpc_settings *);

/* Reads the caller's certificate. The result lasts until the next call of this. */
const struct certs_identity *caller_identify(grpc_call *, struct error *);

/* They demand a client certificate, and follow rpc_server_set_certificates. */
grpc_server_credentials *certificates_for_listener(void);

/* Remembers the dialect that a request showed, or works it out for one that showed none. */
enum dialect caller_dialect(const struct arrival *, enum dialect shown, enum dialect fallback);

/* The error as a google.rpc.Status with details. Its message is `text`. */
struct slice status_details(const struct error *, const char *text, struct arena *);
