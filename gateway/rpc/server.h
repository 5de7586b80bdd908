/* The gRPC server. It demands a client certificate on every connection. The process has one. */
#pragma once

#include "certs/certs.h"
#include "gateway/rpc/rpc.h"

/* Everything here stays valid while the server runs. */
struct rpc_settings {
    const char *address;
    int port; /* 0 picks a free one */

    /* For a caller whose dialect nothing shows. */
    enum dialect default_dialect;

    /* Any other method is UNIMPLEMENTED. */
    const struct rpc_method *methods;
    size_t n_methods;

    /* Sets the caller's role, or refuses the call before it is read. The method may be NULL. */
    int (*admit)(const struct certs_identity *, const struct rpc_method *, struct rpc_caller *,
                 struct error *);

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

/* What rpc_server_open returned. */
int rpc_server_port(void);

/* Closes the port, and tells connected clients to take new calls elsewhere. Open calls go on. */
void rpc_server_stop_accepting(void);

/* Cancels every call, and runs `done` once the port is closed. */
void rpc_server_close(void (*done)(void *context), void *context);
