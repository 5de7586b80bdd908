/* Libraries: proto */
#include <assert.h>

#include "proto/dialect.h"
#include "proto/messages.h"

/* The first byte picks an RPC. The rest is tried as its request, and as a reply to translate. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    enum dialect dialect = DIALECT_UNKNOWN;
    struct error error;

    if (size == 0)
        return 0;

    const ProtobufCServiceDescriptor *service = &open_shell__descriptor;
    const ProtobufCMethodDescriptor *method = &service->methods[data[0] % service->n_methods];
    struct slice bytes = { data + 1, size - 1 };

    void *request = dialect_unpack(method->input, bytes, &dialect, &arena, &error);
    if (request == NULL)
        assert(error.code == ERROR_INVALID_ARGUMENT || error.code == ERROR_RESOURCE_EXHAUSTED);
    else
        assert(protobuf_c_message_check(request));

    void *reply = wire_unpack(method->output, bytes, &arena, &error);
    if (reply != NULL && wire_unknown_field(reply, &arena) == NULL) {
        dialect_pack(reply, DIALECT_0_0, &arena);
        assert(wire_unpack(method->output, dialect_pack(reply, DIALECT_0_1, &arena), &arena,
                           &error) != NULL);
    }
    return 0;
}
