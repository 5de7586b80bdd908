#include "base/text.h"
#include "gateway/rpc/core.h"
#include "proto/messages.h"
#include "proto/time.h"

#define RETRY_DELAY_MS 1000

static Any *
wrap(const void *message, struct arena *arena)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    struct slice packed = wire_pack(message, arena);
    Any *any = wire_new(arena, &any__descriptor);

    any->type_url = arena_printf(arena, "type.googleapis.com/%s", type->name);
    any->value = (ProtobufCBinaryData){ packed.size, (uint8_t *)packed.data };
    return any;
}

struct slice
status_details(const struct error *error, const char *text, struct arena *arena)
{
    Any *details[3];
    Status status = STATUS__INIT;

    status.code = (int32_t)error->code;
    status.message = text;
    status.details = details;

    ErrorInfo info = ERROR_INFO__INIT;
    info.reason = error_code_name(error->code);
    info.domain = "nacre";
    details[status.n_details++] = wrap(&info, arena);

    if (!text_empty(error->field)) {
        BadRequest__FieldViolation violation = BAD_REQUEST__FIELD_VIOLATION__INIT;
        BadRequest request = BAD_REQUEST__INIT;

        violation.field = text_escaped(arena, error->field);
        violation.description = text;
        request.n_field_violations = 1;
        request.field_violations = (BadRequest__FieldViolation *[]){ &violation };
        details[status.n_details++] = wrap(&request, arena);
    }

    if (error->code == ERROR_UNAVAILABLE) {
        RetryInfo retry = RETRY_INFO__INIT;

        retry.retry_delay = duration_from_ms(arena, RETRY_DELAY_MS);
        details[status.n_details++] = wrap(&retry, arena);
    }
    return wire_pack(&status, arena);
}
