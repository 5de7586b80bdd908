#include "proto/dialect.h"

#include <assert.h>

#include "proto/annotations.h"
#include "proto/dialect_rules.h"
#include "proto/field.h"
#include "proto/map.h"
#include "proto/messages.h"

/* Python's SDKs are not here: all of them send gRPC's own. */
static const struct {
    const char *prefix;
    enum dialect dialect;
} user_agents[] = {
    { "nacre", DIALECT_0_1 },
    { "tonic/", DIALECT_0_0 }, /* NVIDIA's CLI, which is in the wheels of 0.0 only */
};

/* The member with that name, or NULL if this type of message has none. */
static const void *
member_named(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);

    return field == NULL ? NULL : field_member(message, field);
}

/* Clients of 0.1 always name a workspace, unless the request is about the whole gateway. */
static enum dialect
dialect_of_scope(const ProtobufCMessage *request)
{
    if (request->descriptor == &exec_sandbox_input__descriptor) {
        const ExecSandboxInput *input = (const ExecSandboxInput *)request;

        if (input->payload_case == EXEC_SANDBOX_INPUT__PAYLOAD_START)
            request = &input->start->base;
    } else if (request->descriptor == &tcp_forward_frame__descriptor) {
        const TcpForwardFrame *frame = (const TcpForwardFrame *)request;

        if (frame->payload_case == TCP_FORWARD_FRAME__PAYLOAD_INIT)
            return text_empty(frame->init->workspace) ? DIALECT_0_0 : DIALECT_0_1;
    }

    WorkspaceSelector *const *scope = member_named(request, "workspace_scope");
    if (scope == NULL)
        return DIALECT_UNKNOWN;
    if (*scope != NULL)
        return DIALECT_0_1;

    if (strstr(request->descriptor->short_name, "ProviderProfile") != NULL)
        return DIALECT_UNKNOWN;

    const protobuf_c_boolean *global = member_named(request, "global");
    return global != NULL && *global ? DIALECT_UNKNOWN : DIALECT_0_0;
}

static void
outlive_command(CreateSandboxRequest *request, struct arena *arena)
{
    if (request->spec != NULL && request->spec->n_command > 0)
        MAP_PUT(arena, request, annotations, ANNOTATION_OUTLIVE_COMMAND, "true");
}

void *
dialect_unpack(const ProtobufCMessageDescriptor *descriptor, struct slice bytes,
               enum dialect *dialect, struct arena *arena, struct error *error)
{
    cleanup_arena struct arena scratch = { 0 };
    struct rewrite rewrite = {
        .rules = request_rules,
        .records_left = REWRITE_MAX_RECORDS,
        .arena = &scratch,
        .error = error,
    };

    if (rewrite_message(&rewrite, descriptor, &bytes) < 0)
        return NULL;

    void *request = wire_unpack(descriptor, bytes, arena, error);
    if (request == NULL)
        return NULL;

    enum dialect shown =
        rewrite.dialect != DIALECT_UNKNOWN ? rewrite.dialect : dialect_of_scope(request);
    if (shown == DIALECT_0_0 && descriptor == &create_sandbox_request__descriptor)
        outlive_command(request, arena);
    if (shown == DIALECT_0_0 && descriptor == &delete_provider_request__descriptor)
        ((DeleteProviderRequest *)request)->allow_missing = true;
    if (shown == DIALECT_0_0 && descriptor == &delete_service_request__descriptor)
        ((DeleteServiceRequest *)request)->allow_missing = true;
    if (shown != DIALECT_UNKNOWN)
        *dialect = shown;
    return request;
}

enum dialect
dialect_narrow(enum dialect shown, const void *request)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)request)->descriptor;
    WorkspaceSelector *const *scope = member_named(request, "workspace_scope");
    bool later = (scope != NULL && *scope != NULL) || type == &stop_sandbox_request__descriptor ||
                 type == &start_sandbox_request__descriptor;

    return shown == DIALECT_0_0 && !later ? DIALECT_0_0_EARLY : shown;
}

void
dialect_complete(void *request, enum dialect dialect)
{
    const ProtobufCMessage *message = request;

    if (dialect_is_older(dialect) && message->descriptor == &revoke_ssh_session_request__descriptor)
        ((RevokeSshSessionRequest *)request)->allow_missing = true;
    if (dialect_is_older(dialect) &&
        message->descriptor == &delete_provider_refresh_request__descriptor)
        ((DeleteProviderRefreshRequest *)request)->allow_missing = true;
}

struct slice
dialect_pack(const void *message, enum dialect dialect, struct arena *arena)
{
    const ProtobufCMessage *reply = message;
    struct slice bytes = wire_pack(reply, arena);
    struct error error;
    struct rewrite rewrite = {
        .rules = reply_rules,
        .records_left = SIZE_MAX,
        .dialect = dialect,
        .arena = arena,
        .error = &error,
    };

    int result = rewrite_message(&rewrite, reply->descriptor, &bytes);
    assert(result == 0);
    return bytes;
}

enum dialect
dialect_of_user_agent(const char *user_agent)
{
    for (size_t i = 0; user_agent != NULL && i < COUNT(user_agents); i++) {
        if (text_after(user_agent, user_agents[i].prefix) != NULL)
            return user_agents[i].dialect;
    }
    return DIALECT_UNKNOWN;
}
