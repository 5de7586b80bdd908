/* Connections to other gateways. Each is kept up for as long as it is asked for. */
#include <grpc/support/time.h>

#include "base/clock.h"
#include "base/text.h"
#include "gateway/rpc/core.h"
#include "gateway/rpc/relay.h"

#define UNUSED_MS 10000
#define KEEPALIVE_INTERVAL_MS 5000
#define KEEPALIVE_TIMEOUT_MS 10000

static TAILQ_HEAD(, rpc_channel) channels = TAILQ_HEAD_INITIALIZER(channels);

static struct {
    struct arena arena;
    grpc_ssl_pem_key_cert_pair pair;
    const char *root;
    char *host;
} identity;

void
relay_set_certificates(const char *chain, const char *key, const char *root, const char *host)
{
    struct rpc_channel *channel;

    arena_free(&identity.arena);
    identity.arena.secret = true;
    identity.pair.cert_chain = arena_strdup(&identity.arena, chain);
    identity.pair.private_key = arena_strdup(&identity.arena, key);
    identity.root = root == NULL ? NULL : arena_strdup(&identity.arena, root);
    identity.host = arena_strdup(&identity.arena, host);

    TAILQ_FOREACH(channel, &channels, entry)
        channel->is_outdated = true;
}

/* The core also needs a watcher in order to notice, between calls, what the socket has to say. */
static void
watch(struct completion *completion)
{
    struct rpc_channel *channel = CONTAINER_OF(completion, struct rpc_channel, changed);
    gpr_timespec deadline =
        gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(UNUSED_MS, GPR_TIMESPAN));

    if (channel->n_calls > 0 || clock_steady_ms() - channel->wanted_ms < UNUSED_MS) {
        grpc_channel_watch_connectivity_state(
            channel->core, grpc_channel_check_connectivity_state(channel->core, true), deadline,
            server_queue(), completion);
        return;
    }

    TAILQ_REMOVE(&channels, channel, entry);
    grpc_channel_destroy(channel->core);
    free(channel->address);
    free(channel);
}

static grpc_channel *
create_core(const char *address)
{
    grpc_arg arguments[] = {
        { .type = GRPC_ARG_STRING,
          .key = GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
          .value.string = identity.host },

        INTEGER(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        INTEGER(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        INTEGER(GRPC_ARG_ENABLE_RETRIES, 0),
        INTEGER(GRPC_ARG_ENABLE_CHANNELZ, 0),
        INTEGER(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        INTEGER(GRPC_ARG_MAX_METADATA_SIZE, MAX_METADATA),

        INTEGER(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100),
        INTEGER(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500),
        INTEGER(GRPC_ARG_KEEPALIVE_TIME_MS, KEEPALIVE_INTERVAL_MS),
        INTEGER(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, KEEPALIVE_TIMEOUT_MS),
        INTEGER(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        INTEGER(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
    };
    cleanup_free char *target = xasprintf("dns:///%s", address);
    grpc_channel_credentials *credentials =
        grpc_ssl_credentials_create_ex(identity.root, &identity.pair, NULL, NULL);
    grpc_channel *core = grpc_channel_create(target, credentials,
                                             &(grpc_channel_args){ COUNT(arguments), arguments });

    grpc_channel_credentials_release(credentials);
    return core;
}

struct rpc_channel *
channel_to(const char *address)
{
    struct rpc_channel *channel;

    TAILQ_FOREACH(channel, &channels, entry) {
        if (!channel->is_outdated && channel->n_calls < MAX_STREAMS_PER_CONNECTION &&
            text_equal(channel->address, address)) {
            channel->wanted_ms = clock_steady_ms();
            return channel;
        }
    }

    channel = xmalloc(sizeof(*channel));
    *channel = (struct rpc_channel){
        .core = create_core(address),
        .address = xstrdup(address),
        .wanted_ms = clock_steady_ms(),
        .changed.done = watch,
    };
    TAILQ_INSERT_TAIL(&channels, channel, entry);
    watch(&channel->changed);
    return channel;
}

bool
relay_is_ready(const char *address)
{
    return grpc_channel_check_connectivity_state(channel_to(address)->core, true) ==
           GRPC_CHANNEL_READY;
}
