#include <netdb.h>
#include <pthread.h>

#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/rpc/accept.h"
#include "gateway/rpc/core.h"
#include "gateway/rpc/strangers.h"

#define MAX_BUFFERED (1024 * MIB)
#define MAX_BUFFERED_FOR_TOKENS (256 * MIB)
#define HANDSHAKE_TIMEOUT_MS 10000
#define KEEPALIVE_INTERVAL_MS 20000
#define KEEPALIVE_TIMEOUT_MS 20000

/* A standing request for the next call of one method, or of any that we do not serve. */
struct acceptor {
    struct completion completion;
    struct arrival arrival;
    grpc_server *core;
    void *registration;
    grpc_call_details details;
    gpr_timespec deadline;
};

/* Each port has a server of its own, so that strangers cannot use up what is buffered for clients.
 */
struct listener {
    grpc_server *core;
    struct acceptor *acceptors; /* one for each method, and one more */
    bool for_tokens;
    int port;

    struct completion emptied;
    struct completion shutdown;
};

static struct {
    const struct rpc_settings *settings;
    struct arena arena;
    grpc_completion_queue *queue;
    struct listener listeners[2];
    size_t n_listeners;

    bool closing;
    size_t n_closed;
    void (*closed)(void *context);
    void *context;
} server;

static void
complete(void *context)
{
    struct completion *completion = context;

    completion->done(completion);
}

/* The core does its network I/O on whichever thread waits on the queue. */
static void *
queue_main(UNUSED void *context)
{
    for (;;) {
        grpc_event event =
            grpc_completion_queue_next(server.queue, gpr_inf_future(GPR_CLOCK_REALTIME), NULL);
        struct completion *completion = event.tag;

        if (event.type != GRPC_OP_COMPLETE)
            return NULL;
        completion->succeeded = event.success;
        loop_post(complete, completion);
    }
}

static void
await_call(struct acceptor *acceptor)
{
    struct arrival *arrival = &acceptor->arrival;
    grpc_call_error result;

    grpc_metadata_array_init(&arrival->metadata);
    arrival->request = NULL;
    if (acceptor->registration != NULL) {
        result = grpc_server_request_registered_call(
            acceptor->core, acceptor->registration, &arrival->core, &acceptor->deadline,
            &arrival->metadata, &arrival->request, server.queue, server.queue, acceptor);
    } else {
        grpc_call_details_init(&acceptor->details);
        result = grpc_server_request_call(acceptor->core, &arrival->core, &acceptor->details,
                                          &arrival->metadata, server.queue, server.queue, acceptor);
    }
    if (result != GRPC_CALL_OK)
        log_fatal("cannot wait for calls: %s", grpc_call_error_to_string(result));
}

static void
begin(struct arrival *arrival, const struct error *refusal)
{
    call_begin(arrival, server.settings, refusal);
    grpc_metadata_array_destroy(&arrival->metadata);
    if (arrival->method == NULL)
        free((char *)arrival->path);
}

static void
caught_up(void *context, const struct error *error)
{
    cleanup_free struct arrival *arrival = context;

    begin(arrival, error);
}

static void
keys_ready(void *context, const struct error *error)
{
    if (error != NULL || server.settings->catch_up == NULL)
        caught_up(context, error);
    else
        server.settings->catch_up(caught_up, context);
}

static void
begin_when_ready(struct arrival *arrival)
{
    const struct rpc_settings *settings = server.settings;
    cleanup_free char *token = settings->await_keys == NULL ? NULL : caller_token(arrival);

    if (token == NULL && settings->catch_up == NULL) {
        begin(arrival, NULL);
        return;
    }

    struct arrival *kept = memcpy(xmalloc(sizeof(*arrival)), arrival, sizeof(*arrival));
    size_t size = arrival->request == NULL ? 0 : grpc_byte_buffer_length(arrival->request);
    if (token != NULL)
        settings->await_keys(token, size, keys_ready, kept);
    else
        keys_ready(kept, NULL);
}

static void
call_arrived(struct completion *completion)
{
    struct acceptor *acceptor = CONTAINER_OF(completion, struct acceptor, completion);
    struct arrival *arrival = &acceptor->arrival;

    if (completion->succeeded && acceptor->registration == NULL) {
        grpc_slice method = acceptor->details.method;

        arrival->path =
            xstrndup((const char *)GRPC_SLICE_START_PTR(method), GRPC_SLICE_LENGTH(method));
        grpc_call_details_destroy(&acceptor->details);
    }

    if (completion->succeeded)
        begin_when_ready(arrival);
    else
        grpc_metadata_array_destroy(&arrival->metadata);

    if (!server.closing)
        await_call(acceptor);
}

/* Each call then arrives with its first message, which saves a trip between the threads. */
static void
register_method(struct acceptor *acceptor, const struct rpc_method *method)
{
    struct arrival *arrival = &acceptor->arrival;

    arrival->method = method;
    arrival->path = arena_printf(&server.arena, "/%s/%s", method->service->name, method->name);
    arrival->types =
        protobuf_c_service_descriptor_get_method_by_name(method->service, method->name);
    if (arrival->types != NULL)
        acceptor->registration = grpc_server_register_method(
            acceptor->core, arrival->path, NULL, GRPC_SRM_PAYLOAD_READ_INITIAL_BYTE_BUFFER, 0);
    if (acceptor->registration == NULL)
        log_fatal("%s is not in the schema, or is in the table twice", arrival->path);
}

static grpc_server *
create_core(size_t max_buffered)
{
    grpc_resource_quota *quota = grpc_resource_quota_create("gateway");
    grpc_arg arguments[] = {
        /* Otherwise a second gateway shares the port in silence. */
        INTEGER(GRPC_ARG_ALLOW_REUSEPORT, 0),

        INTEGER(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, RPC_MAX_REQUEST),
        INTEGER(GRPC_ARG_MAX_METADATA_SIZE, MAX_METADATA),
        INTEGER(GRPC_ARG_MAX_CONCURRENT_STREAMS, MAX_STREAMS_PER_CONNECTION),
        INTEGER(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, HANDSHAKE_TIMEOUT_MS),
        INTEGER(GRPC_ARG_ENABLE_CHANNELZ, 0),

        /* A compressed message is inflated before its size is checked. */
        INTEGER(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE),

        /* Clients may ping as they like, and we ping to find those that have vanished. */
        INTEGER(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0),
        INTEGER(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        INTEGER(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        INTEGER(GRPC_ARG_KEEPALIVE_TIME_MS, KEEPALIVE_INTERVAL_MS),
        INTEGER(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, KEEPALIVE_TIMEOUT_MS),

        { .type = GRPC_ARG_POINTER,
          .key = GRPC_ARG_RESOURCE_QUOTA,
          .value.pointer = { quota, grpc_resource_quota_arg_vtable() } },
    };

    grpc_resource_quota_resize(quota, max_buffered);
    grpc_server *core =
        grpc_server_create(&(grpc_channel_args){ COUNT(arguments), arguments }, NULL);
    grpc_resource_quota_unref(quota);
    return core;
}

/* The core does not say why it could not listen, so try the same and see. */
static int
explain_refusal(const struct listener *listener, const char *endpoint, struct error *error)
{
    const struct rpc_settings *settings = server.settings;
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *address;
    cleanup_free char *port = xasprintf("%d", listener->port);

    int result = getaddrinfo(settings->address, port, &hints, &address);
    if (result != 0)
        return error_set(error, ERROR_INVALID_ARGUMENT, "cannot listen on %s: %s", endpoint,
                         gai_strerror(result));

    cleanup_fd int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, address->ai_addr, address->ai_addrlen) == 0)
        error_set(error, ERROR_INTERNAL, "gRPC cannot listen on %s with this certificate",
                  endpoint);
    else if (errno == EADDRINUSE)
        error_set(error, ERROR_UNAVAILABLE,
                  "cannot listen on %s: the port is already in use; stop what has it, or choose "
                  "another with %s",
                  endpoint, listener->for_tokens ? "--oidc-port" : "--port");
    else
        error_errno(error, "cannot listen on %s", endpoint);
    freeaddrinfo(address);
    return -1;
}

static int
add_port(struct listener *listener, struct error *error)
{
    const char *endpoint = host_with_port(&server.arena, server.settings->address, listener->port);
    grpc_server_credentials *credentials = certificates_for_listener(listener->for_tokens);

    int port = grpc_server_add_http2_port(listener->core, endpoint, credentials);
    grpc_server_credentials_release(credentials);
    if (port <= 0)
        return explain_refusal(listener, endpoint, error);

    listener->port = port;
    return 0;
}

static int
open_listener(int port, bool for_tokens, struct error *error)
{
    size_t n_methods = server.settings->n_methods;
    struct listener *listener = &server.listeners[server.n_listeners++];

    *listener = (struct listener){
        .core = create_core(for_tokens ? MAX_BUFFERED_FOR_TOKENS : MAX_BUFFERED),
        .acceptors = arena_alloc(&server.arena, n_methods + 1, sizeof(struct acceptor)),
        .for_tokens = for_tokens,
        .port = port,
    };
    grpc_server_register_completion_queue(listener->core, server.queue, NULL);

    for (size_t i = 0; i <= n_methods; i++) {
        struct acceptor *acceptor = &listener->acceptors[i];

        acceptor->completion.done = call_arrived;
        acceptor->core = listener->core;
        acceptor->arrival.on_token_port = for_tokens;
        if (i < n_methods)
            register_method(acceptor, &server.settings->methods[i]);
    }

    if (add_port(listener, error) < 0)
        return -1;
    if (for_tokens)
        strangers_limit_port(listener->port);
    grpc_server_start(listener->core);
    return 0;
}

int
rpc_server_open(const struct rpc_settings *settings, struct error *error)
{
    pthread_t thread;

    /* The core would print a line of its own for every failed handshake. */
    setenv("GRPC_VERBOSITY", "NONE", 0);
    grpc_init();
    accept_prepare();

    server.settings = settings;
    server.queue = grpc_completion_queue_create_for_next(NULL);
    if (open_listener(settings->port, false, error) < 0 ||
        (settings->await_keys != NULL && open_listener(settings->token_port, true, error) < 0))
        return -1;

    errno = pthread_create(&thread, NULL, queue_main, NULL);
    if (errno != 0)
        return error_errno(error, "cannot start gRPC's thread");
    pthread_detach(thread);
    return rpc_server_port(false);
}

grpc_completion_queue *
server_queue(void)
{
    return server.queue;
}

int
rpc_server_port(bool for_tokens)
{
    return server.listeners[for_tokens].port;
}

void
rpc_server_serve(void)
{
    for (size_t i = 0; i < server.n_listeners && !server.closing; i++) {
        for (size_t method = 0; method <= server.settings->n_methods; method++)
            await_call(&server.listeners[i].acceptors[method]);
    }
}

static void
listener_emptied(UNUSED struct completion *completion)
{
}

void
rpc_server_stop_accepting(void)
{
    server.closing = true;
    for (size_t i = 0; i < server.n_listeners; i++) {
        struct listener *listener = &server.listeners[i];

        listener->emptied.done = listener_emptied;
        grpc_server_shutdown_and_notify(listener->core, server.queue, &listener->emptied);
    }
}

static void
listener_closed(UNUSED struct completion *completion)
{
    if (++server.n_closed == server.n_listeners)
        server.closed(server.context);
}

void
rpc_server_close(void (*done)(void *context), void *context)
{
    server.closing = true;
    server.closed = done;
    server.context = context;

    for (size_t i = 0; i < server.n_listeners; i++) {
        struct listener *listener = &server.listeners[i];

        listener->shutdown.done = listener_closed;
        grpc_server_shutdown_and_notify(listener->core, server.queue, &listener->shutdown);
        grpc_server_cancel_all_calls(listener->core);
    }
}
