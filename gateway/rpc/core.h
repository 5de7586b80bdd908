/* What the files of this folder share: our side of gRPC's C core. */
#pragma once

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include "gateway/rpc/server.h"

#define MAX_STREAMS_PER_CONNECTION 1024
#define MAX_METADATA (64 * KIB)

#define HEADER_AUTHORIZATION "authorization"
#define HEADER_STATUS_DETAILS "grpc-status-details-bin"

/* Between gateways. The last says that the handler wants its headers passed on at once. */
#define HEADER_CALLER "nacre-caller-bin"
#define HEADER_DIALECT "nacre-dialect"
#define HEADER_EARLY "nacre-early"

#define INTEGER(name, number)                                                   \
    {                                                                           \
        .type = GRPC_ARG_INTEGER, .key = (name), .value.integer = (int)(number) \
    }

/* What we give the core as a tag. `done` runs on the event loop. */
struct completion {
    void (*done)(struct completion *);
    bool succeeded;
};

grpc_completion_queue *server_queue(void);
void core_start_batch(grpc_call *, const grpc_op *, size_t count, struct completion *);

/* NULL if there is none. */
const grpc_slice *core_find_header(const grpc_metadata_array *, const char *name);

/* A call that the core has handed over. */
struct arrival {
    grpc_call *core;
    grpc_metadata_array metadata;
    grpc_byte_buffer *request; /* NULL if the caller sent none */
    bool on_token_port;

    const struct rpc_method *method; /* NULL if we do not serve it */
    const ProtobufCMethodDescriptor *types;
    const char *path;
};

/* Takes the core's call and the request, and sees the call through. `refusal` may be NULL. */
void call_begin(struct arrival *, const struct rpc_settings *, const struct error *refusal);

/* What it takes to make a call again elsewhere. Kept only for one that may be relayed. */
struct call_origin {
    const char *path;
    const char *certificate; /* "" for a caller with a token */
    enum dialect dialect;
    grpc_byte_buffer *request; /* may be taken */
};

struct call_origin *call_origin(struct rpc_call *);

/* Like rpc_send, rpc_receive and rpc_fail. The bytes are taken: by us, and by `received`. */
void call_send_bytes(struct rpc_call *, grpc_byte_buffer *);
void call_receive_bytes(struct rpc_call *);
void call_fail_as(struct rpc_call *, grpc_status_code, grpc_slice text, grpc_slice details);

struct identified {
    const struct certs_identity *identity; /* lasts until the next caller_identify */
    const char *token;                     /* in the arena, in place of an identity */
    const char *certificate;               /* in the arena; only if `may_be_relayed` */
    bool is_relayed;
    enum dialect dialect; /* only of one that is relayed */
};

/* The bearer token of a call that has no other claim to a name, or NULL. The caller frees it. */
char *caller_token(const struct arrival *);

/* Reads the caller's certificate or token. Another gateway passes on the one that it was shown. */
int caller_identify(const struct arrival *, bool may_be_relayed, struct identified *,
                    struct arena *, struct error *);

/* A connection to another gateway. It stays while it has calls. */
struct rpc_channel {
    TAILQ_ENTRY(rpc_channel) entry;
    grpc_channel *core;
    char *address;
    size_t n_calls;
    int64_t wanted_ms;
    bool is_outdated; /* its certificate has been renewed */
    struct completion changed;
};

/* One with room for a call, which may yet have to connect. */
struct rpc_channel *channel_to(const char *address);

/* A call that we make to another gateway. Its owner embeds it, and counts off batches that end. */
struct remote {
    struct rpc_channel *channel;
    grpc_call *core;
    unsigned n_batches;

    grpc_metadata_array headers;
    grpc_status_code status;
    grpc_slice status_text;
    grpc_metadata_array trailers;
};

/* `path` is a constant. */
void remote_open(struct remote *, const char *address, const char *path);

/* The first batch: who the caller is, and the request, which is still the owner's. */
void remote_begin(struct remote *, const char *certificate, const char *token, enum dialect,
                  grpc_byte_buffer *request, struct completion *);
void remote_start_batch(struct remote *, const grpc_op *, size_t count, struct completion *);

/* The last batch, and what it has brought. */
void remote_await_status(struct remote *, struct completion *);
void remote_read_status(const struct remote *, struct error *);

/* Once no batch is under way. */
void remote_close(struct remote *);

/* They follow rpc_server_set_certificates, and demand a client's unless they are for tokens. */
grpc_server_credentials *certificates_for_listener(bool for_tokens);

/* Remembers the dialect that a request showed, or works it out for one that showed none. */
enum dialect caller_dialect(const struct arrival *, enum dialect shown, enum dialect fallback);

/* For rpc_caller. */
bool caller_replaces_ports(const struct arrival *);

/* The error as a google.rpc.Status with details. Its message is `text`. */
struct slice status_details(const struct error *, const char *text, struct arena *);
