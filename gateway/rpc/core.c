#include "gateway/rpc/core.h"

#include "base/log.h"

void
core_start_batch(grpc_call *call, const grpc_op *batch, size_t count, struct completion *completion)
{
    grpc_call_error result = grpc_call_start_batch(call, batch, count, completion, NULL);

    if (result != GRPC_CALL_OK)
        log_fatal("gRPC refused a batch: %s", grpc_call_error_to_string(result));
}

const grpc_slice *
core_find_header(const grpc_metadata_array *headers, const char *name)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (grpc_slice_str_cmp(headers->metadata[i].key, name) == 0)
            return &headers->metadata[i].value;
    }
    return NULL;
}
