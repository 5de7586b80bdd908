/*
 * The gRPC server, of which the process has one. Its port demands a client certificate on every
 * connection. It may have a second, which asks for none and where every call needs a bearer token.
 */
#pragma once

#include "certs/certs.h"
#include "gateway/rpc/rpc.h"

/* Everything here stays valid while the server runs. */
struct rpc_settings {
    const char *address;
    int port; /* 0 picks a free one */

    /* NULL if there is no second port. Each call with a token waits for this, and fails if it does.
     */
    void (*await_keys)(const char *token, size_t request_size,
                       void (*done)(void *context, const struct error *), void *context);
    int token_port; /* 0 picks a free one */

    /* For a caller whose dialect nothing shows. */
    enum dialect default_dialect;

    /* Any other method is UNIMPLEMENTED. */
    const struct rpc_method *methods;
    size_t n_methods;

    /* Only for one of several gateways. Each call waits for this, and fails if it does. */
    void (*catch_up)(void (*done)(void *context, const struct error *), void *context);

    /*
     * Sets the caller's role, or refuses the call before it is read. The method may be NULL. With
     * no identity the caller has only its token, which may be "", and is filled in from that.
     */
    int (*admit)(const struct certs_identity *, const struct rpc_method *, struct rpc_caller *,
                 struct arena *, struct error *);

    /* Gets each call that was admitted, and passes it to the handler. */
    rpc_handler *dispatch;

    /* Hear of every call, admitted or not. It has ended once its last byte is written. */
    void (*began)(const struct rpc_method *);
    void (*ended)(const struct rpc_method *, enum error_code, double seconds);
};

/* In PEM, and copied. For connections from now on; the first comes before rpc_server_open. */
void rpc_server_set_certificates(const char *chain, const char *key, const char *client_ca);

/* Takes the port and returns its number. Calls wait until rpc_server_serve. */
int rpc_server_open(const struct rpc_settings *, struct error *);
void rpc_server_serve(void);

/* The number of the port for tokens, or else what rpc_server_open returned. */
int rpc_server_port(bool for_tokens);

/* Closes the port, and tells connected clients to take new calls elsewhere. Open calls go on. */
void rpc_server_stop_accepting(void);

/* Cancels every call, and runs `done` once the port is closed. */
void rpc_server_close(void (*done)(void *context), void *context);
