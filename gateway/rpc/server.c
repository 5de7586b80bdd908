#include <netdb.h>
#include <pthread.h>

#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "gateway/loop.h"
#include "gateway/rpc/accept.h"
#include "gateway/rpc/core.h"

#define MAX_STREAMS_PER_CONNECTION 1024
#define MAX_METADATA (64 * KIB)
#define MAX_BUFFERED (1024 * MIB)
#define HANDSHAKE_TIMEOUT_MS 10000
#define KEEPALIVE_INTERVAL_MS 20000
#define KEEPALIVE_TIMEOUT_MS 20000

/* A standing request for the next call of one method, or of any that we do not serve. */
struct acceptor {
    struct completion completion;
    struct arrival arrival;
    void *registration;
    grpc_call_details details;
    gpr_timespec deadline;
};

static struct {
    const struct rpc_settings *settings;
    struct arena arena;
    grpc_server *core;
    grpc_completion_queue *queue;
    struct acceptor *acceptors; /* one for each method, and one more */
    int port;

    bool closing;
    struct completion emptied;
    struct completion shutdown;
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
    if (acceptor->registration != NULL) {
        result = grpc_server_request_registered_call(
            server.core, acceptor->registration, &arrival->core, &acceptor->deadline,
            &arrival->metadata, &arrival->request, server.queue, server.queue, acceptor);
    } else {
        grpc_call_details_init(&acceptor->details);
        result = grpc_server_request_call(server.core, &arrival->core, &acceptor->details,
                                          &arrival->metadata, server.queue, server.queue, acceptor);
    }
    if (result != GRPC_CALL_OK)
        log_fatal("cannot wait for calls: %s", grpc_call_error_to_string(result));
}

static void
call_arrived(struct completion *completion)
{
    struct acceptor *acceptor = CONTAINER_OF(completion, struct acceptor, completion);
    cleanup_free char *path = NULL;

    if (completion->succeeded && acceptor->registration == NULL) {
        grpc_slice method = acceptor->details.method;

        path = xstrndup((const char *)GRPC_SLICE_START_PTR(method), GRPC_SLICE_LENGTH(method));
        acceptor->arrival.path = path;
        grpc_call_details_destroy(&acceptor->details);
    }
    if (completion->succeeded)
        call_begin(&acceptor->arrival, server.settings);

    grpc_metadata_array_destroy(&acceptor->arrival.metadata);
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
            server.core, arrival->path, NULL, GRPC_SRM_PAYLOAD_READ_INITIAL_BYTE_BUFFER, 0);
    if (acceptor->registration == NULL)
        log_fatal("%s is not in the schema, or is in the table twice", arrival->path);
}

#define INTEGER(name, number)                                                   \
    {                                                                           \
        .type = GRPC_ARG_INTEGER, .key = (name), .value.integer = (int)(number) \
    }

static grpc_server *
create_core(void)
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

    grpc_resource_quota_resize(quota, MAX_BUFFERED);
    grpc_server *core =
        grpc_server_create(&(grpc_channel_args){ COUNT(arguments), arguments }, NULL);
    grpc_resource_quota_unref(quota);
    return core;
}

/* The core does not say why it could not listen, so try the same and see. */
static int
explain_refusal(const char *endpoint, struct error *error)
{
    const struct rpc_settings *settings = server.settings;
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *address;
    cleanup_free char *port = xasprintf("%d", settings->port);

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
                  "another with --port",
                  endpoint);
    else
        error_errno(error, "cannot listen on %s", endpoint);
    freeaddrinfo(address);
    return -1;
}

static int
add_port(struct error *error)
{
    const struct rpc_settings *settings = server.settings;
    const char *endpoint = host_with_port(&server.arena, settings->address, settings->port);
    grpc_server_credentials *credentials = certificates_for_listener();

    int port = grpc_server_add_http2_port(server.core, endpoint, credentials);
    grpc_server_credentials_release(credentials);
    return port > 0 ? port : explain_refusal(endpoint, error);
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
    server.core = create_core();
    server.queue = grpc_completion_queue_create_for_next(NULL);
    grpc_server_register_completion_queue(server.core, server.queue, NULL);

    server.acceptors = arena_alloc(&server.arena, settings->n_methods + 1, sizeof(struct acceptor));
    for (size_t i = 0; i < settings->n_methods; i++)
        register_method(&server.acceptors[i], &settings->methods[i]);

    server.port = add_port(error);
    if (server.port < 0)
        return -1;

    grpc_server_start(server.core);
    errno = pthread_create(&thread, NULL, queue_main, NULL);
    if (errno != 0)
        return error_errno(error, "cannot start gRPC's thread");
    pthread_detach(thread);
    return server.port;
}

int
rpc_server_port(void)
{
    return server.port;
}

void
rpc_server_serve(void)
{
    for (size_t i = 0; i <= server.settings->n_methods && !server.closing; i++) {
        server.acceptors[i].completion.done = call_arrived;
        await_call(&server.acceptors[i]);
    }
}

static void
server_emptied(UNUSED struct completion *completion)
{
}

void
rpc_server_stop_accepting(void)
{
    server.closing = true;
    server.emptied.done = server_emptied;
    grpc_server_shutdown_and_notify(server.core, server.queue, &server.emptied);
}

static void
server_closed(UNUSED struct completion *completion)
{
    server.closed(server.context);
}

void
rpc_server_close(void (*done)(void *context), void *context)
{
    server.closing = true;
    server.closed = done;
    server.context = context;
    server.shutdown.done = server_closed;

    grpc_server_shutdown_and_notify(server.core, server.queue, &server.shutdown);
    grpc_server_cancel_all_calls(server.core);
}
