/* The gRPC server. It demands a client certificate on every connection. The process has one. */
#pragma once

#include "gateway/rpc/rpc.h"

/* Everything here stays valid while the server runs. */
struct rpc_settings {
    const char *address;
    int port; /* 0 picks a free one */

    /* In PEM. */
    const char *certificate_chain;
    const char *private_key;
    const char *client_ca;

    /* For a caller whose dialect nothing shows. */
    enum dialect default_dialect;

    /* Any other method is UNIMPLEMENTED. */
    const struct rpc_method *methods;
    size_t n_methods;

    /* Gets each call whose caller has the method's role, and passes it to the handler. */
    rpc_handler *dispatch;
};

/* Takes the port and returns its number. Calls wait until rpc_server_serve. */
int rpc_server_open(const struct rpc_settings *, struct error *);
void rpc_server_serve(void);

/* Cancels every call, and runs `done` once the port is closed. */
void rpc_server_close(void (*done)(void *context), void *context);
