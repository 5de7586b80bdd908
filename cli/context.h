/*
 * What a running command has: its options, an arena that lasts until it returns, and the gateway
 * that the global flags choose. The gateway is looked up, and connected to, when first needed.
 */
#pragma once

#include "base/options.h"
#include "cli/document.h"
#include "cli/rpc/call.h"
#include "config/login.h"
#include "proto/messages.h"

/* For a call that waits on nothing but the gateway, and for one that waits on a driver. */
#define CONTEXT_QUICK_MS (60 * 1000)
#define CONTEXT_SLOW_MS (10 * 60 * 1000)

struct context {
    struct arena arena;
    struct options options;
    enum format format;
    bool misused; /* see context_misuse */

    struct registration gateway;   /* see context_gateway */
    struct connection *connection; /* see context_connect */
    struct login login;            /* see cli/bearer.h */
};

#define cleanup_context CLEANUP(context_free)
void context_free(struct context *);

/* Fails as for a wrong command line: with the synopsis, and the exit status 2. */
int context_misuse(struct context *, struct error *, const char *format, ...) PRINTF(3, 4);

/* NULL if fewer were given. */
const char *context_operand(const struct context *, size_t index);

/* As if the flag had been given last. The value is not copied. */
void context_set_flag(struct context *, const char *flag, const char *value);

/* For another name of a flag: if `flag` was given, `usual` has its value. */
void context_rename_flag(struct context *, const char *flag, const char *usual);

/* Leaves `value` as it is if the flag is absent. */
int context_number(struct context *, const char *flag, uint64_t least, uint64_t most,
                   uint64_t *value, struct error *);

/* Puts each KEY=VALUE of a repeated flag into a message's map<string, string> of that name. */
int context_pairs(struct context *, const char *flag, ProtobufCMessage *, const char *field,
                  struct error *);

/* The workspace, and its selector, which every request that has the field must carry. */
const char *context_workspace(struct context *);
WorkspaceSelector *context_scope(struct context *);

/* ERROR_NOT_FOUND if no gateway of that name is registered, or none is active. */
const struct registration *context_gateway(struct context *, struct error *);

struct connection *context_connect(struct context *, struct error *);

/* Starts a call and sends its first message. */
struct call *context_start(struct context *, struct method, const void *request, int64_t timeout_ms,
                           struct error *);

/* A unary call with the quick deadline. The reply is in the context's arena. */
void *context_call(struct context *, struct method, const void *request, struct error *);

/* call_finish into the context's arena, with a line of progress while it waits. */
void *context_finish(struct context *, struct call *, const char *activity, struct error *);

/*
 * Makes a call that answers with a stream, and has `print` put each message on stdout, with
 * `state`. It ends with the stream, at an error, or when stdout's reader has gone.
 */
typedef int context_printer(struct context *, const void *message, void *state, struct error *);
int context_follow(struct context *, struct method, const void *request, context_printer *print,
                   void *state, struct error *);
