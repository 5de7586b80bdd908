/* Libraries: proto */
#include <assert.h>
#include <string.h>

#include "nacre/link.pb-c.h"
#include "proto/check.h"
#include "proto/messages.h"
#include "proto/wire.h"

static const ProtobufCMessageDescriptor *const types[] = {
    &link__up__descriptor, &link__down__descriptor,         &sandbox__descriptor,
    &struct__descriptor,   &exec_sandbox_input__descriptor, &network_endpoint__descriptor,
};

/* What passes the check stays within its memory, is complete, and can be copied. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    struct error error;

    if (size == 0)
        return 0;

    const ProtobufCMessageDescriptor *type = types[data[0] % COUNT(types)];
    void *message = wire_unpack(type, (struct slice){ data + 1, size - 1 }, &arena, &error);
    assert(arena.size <= size + CHECK_MAX_OVERHEAD);
    if (message == NULL) {
        assert(error.code == ERROR_INVALID_ARGUMENT || error.code == ERROR_RESOURCE_EXHAUSTED);
        return 0;
    }

    assert(protobuf_c_message_check(message));
    wire_unknown_field(message, &arena);

    struct slice first = wire_pack(message, &arena);
    struct slice second = wire_pack(wire_copy(message, &arena), &arena);
    assert(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    return 0;
}
