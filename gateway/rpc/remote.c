/* Calls to other gateways, for relay.c and conduit.c. */
#include <grpc/support/time.h>

#include "gateway/rpc/core.h"

void
remote_open(struct remote *remote, const char *address, const char *path)
{
    *remote = (struct remote){ .channel = channel_to(address) };
    remote->channel->n_calls++;
    remote->core = grpc_channel_create_call(remote->channel->core, NULL, 0, server_queue(),
                                            grpc_slice_from_static_string(path), NULL,
                                            gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
}

void
remote_start_batch(struct remote *remote, const grpc_op *batch, size_t count,
                   struct completion *completion)
{
    core_start_batch(remote->core, batch, count, completion);
    remote->n_batches++;
}

static grpc_metadata
header(const char *name, const char *value)
{
    return (grpc_metadata){ .key = grpc_slice_from_static_string(name),
                            .value = grpc_slice_from_copied_string(value) };
}

void
remote_begin(struct remote *remote, const char *certificate, const char *token,
             enum dialect dialect, grpc_byte_buffer *request, struct completion *completion)
{
    cleanup_free char *number = xasprintf("%d", dialect);
    cleanup_free char *bearer = token == NULL ? xstrdup("") : xasprintf("Bearer %s", token);
    grpc_metadata headers[] = {
        header(HEADER_CALLER, certificate),
        header(HEADER_DIALECT, number),
        header(HEADER_AUTHORIZATION, bearer),
    };
    const grpc_op batch[] = {
        { .op = GRPC_OP_SEND_INITIAL_METADATA,
          .data.send_initial_metadata = { .count = COUNT(headers), .metadata = headers } },
        { .op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = request },
    };

    remote_start_batch(remote, batch, COUNT(batch), completion);
    for (size_t i = 0; i < COUNT(headers); i++)
        grpc_slice_unref(headers[i].value);
}

void
remote_await_status(struct remote *remote, struct completion *completion)
{
    grpc_op op = { .op = GRPC_OP_RECV_STATUS_ON_CLIENT };

    op.data.recv_status_on_client.status = &remote->status;
    op.data.recv_status_on_client.status_details = &remote->status_text;
    op.data.recv_status_on_client.trailing_metadata = &remote->trailers;
    remote_start_batch(remote, &op, 1, completion);
}

void
remote_read_status(const struct remote *remote, struct error *error)
{
    error_set(error, (enum error_code)remote->status, "%.*s",
              (int)GRPC_SLICE_LENGTH(remote->status_text),
              (const char *)GRPC_SLICE_START_PTR(remote->status_text));
}

void
remote_close(struct remote *remote)
{
    remote->channel->n_calls--;
    grpc_metadata_array_destroy(&remote->headers);
    grpc_metadata_array_destroy(&remote->trailers);
    grpc_slice_unref(remote->status_text);
    grpc_call_unref(remote->core);
}
