#include "gateway/gate/locate.h"

#include "base/clock.h"
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/cluster/replicas.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/lifecycle/mirror.h"
#include "gateway/recovery/succession.h"

/* After this a sandbox that has been taken over is merely slow to start, and calls are told so. */
#define MOVE_MS 15000

/* The value of a string or of a message; NULL if the message has no such thing. */
static const void *
field_of(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    const char *base = (const char *)message;

    if (field == NULL || ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
                          *(const uint32_t *)(base + field->quantifier_offset) != field->id))
        return NULL;
    return *(const void *const *)(base + field->offset);
}

static const void *
either_field_of(const ProtobufCMessage *message, const char *first, const char *second)
{
    const void *value = field_of(message, first);

    return value != NULL ? value : field_of(message, second);
}

static const struct sandbox *
sandbox_named(struct rpc_call *call, const ProtobufCMessage *request)
{
    const ProtobufCMessage *opening = either_field_of(request, "start", "init");
    WorkspaceSelector named = WORKSPACE_SELECTOR__INIT;
    struct error ignored;

    if (opening != NULL)
        request = opening;
    named.workspace = field_of(request, "workspace");
    named.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;

    const char *name = either_field_of(request, "sandbox", "name");
    const WorkspaceSelector *scope =
        text_empty(named.workspace) ? field_of(request, "workspace_scope") : &named;
    return text_empty(name) ? NULL : scope_sandbox(call, scope, name, &ignored);
}

const char *
locate_sandbox(struct rpc_call *call, const void *request)
{
    const struct sandbox *sandbox = sandbox_named(call, request);

    if (sandbox == NULL)
        return NULL;
    if (sandbox_is_held(sandbox))
        return lifecycle_is_moving(sandbox) && clock_wall_ms() - sandbox->phase_since_ms < MOVE_MS
                   ? ""
                   : NULL;

    const char *holder = sandbox->record->holder;
    if (mirror_is_changing(sandbox) || text_equal(holder, store_gateway()) ||
        (succession_is_possible(sandbox) && !replica_is_alive(holder)))
        return "";
    return holder;
}

const char *
locate_sandbox_or_mirror(struct rpc_call *call, const void *request)
{
    const char *holder = locate_sandbox(call, request);

    return text_empty(holder) || replica_is_alive(holder) ? holder : NULL;
}

const char *
locate_session(struct rpc_call *call, const void *request)
{
    const char *token = field_of(request, "token");
    const char *name = arena_copy(rpc_arena(call), token, strnlen(token, STORE_GATEWAY_SIZE - 1));

    return replica_is_alive(name) ? name : NULL;
}
