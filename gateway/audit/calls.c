#include "gateway/audit/calls.h"

#include <ctype.h>

#include "gateway/access/scope.h"
#include "gateway/audit/chain.h"
#include "gateway/audit/fields.h"
#include "proto/field.h"
#include "proto/messages.h"

static bool
only_reads(const char *method)
{
    static const char *const verbs[] = { "Get",  "List",   "Watch", "Read",  "Explain",
                                         "Stat", "Health", "Check", "Verify" };

    for (size_t i = 0; i < COUNT(verbs); i++) {
        const char *rest = text_after(method, verbs[i]);

        if (rest != NULL && !islower((unsigned char)*rest))
            return true;
    }
    return false;
}

/* NULL unless the message has such a field. */
static const void *
pointer_named(const ProtobufCMessage *message, const char *name, ProtobufCType type)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);

    if (field == NULL || field->type != type || field_is_repeated(field) ||
        (field_is_in_oneof(field) && *(uint32_t *)field_quantifier(message, field) != field->id))
        return NULL;
    return *(const void **)field_member(message, field);
}

/* The first message of a stream has its request inside. */
static const ProtobufCMessage *
unwrap(const ProtobufCMessage *request)
{
    const ProtobufCMessage *inner = pointer_named(request, "init", PROTOBUF_C_TYPE_MESSAGE);

    if (inner == NULL)
        inner = pointer_named(request, "start", PROTOBUF_C_TYPE_MESSAGE);
    return inner == NULL ? request : inner;
}

static void
name_target(struct audit_entry *entry, struct rpc_call *call, const ProtobufCMessage *request)
{
    const WorkspaceSelector *scope =
        pointer_named(request, "workspace_scope", PROTOBUF_C_TYPE_MESSAGE);
    const char *workspace = pointer_named(request, "workspace", PROTOBUF_C_TYPE_STRING);
    const char *name = pointer_named(request, "sandbox", PROTOBUF_C_TYPE_STRING);
    WorkspaceSelector named = WORKSPACE_SELECTOR__INIT;
    struct error ignored;

    if (!text_empty(workspace)) {
        named.selection_case = WORKSPACE_SELECTOR__SELECTION_WORKSPACE;
        named.workspace = workspace;
        scope = &named;
    }
    if (name == NULL && text_ends_with(rpc_method(call)->name, "Sandbox"))
        name = pointer_named(request, "name", PROTOBUF_C_TYPE_STRING);

    const struct sandbox *sandbox =
        text_empty(name) ? NULL : scope_sandbox(call, scope, name, &ignored);
    bool is_scoped =
        scope != NULL && scope->selection_case == WORKSPACE_SELECTOR__SELECTION_WORKSPACE;

    if (sandbox != NULL)
        audit_set_sandbox(entry, sandbox->workspace, sandbox->name, sandbox->id);
    else
        audit_set_sandbox(entry, is_scoped ? scope->workspace : "", name == NULL ? "" : name, "");
}

/* Some calls say only in their reply which sandbox they were about. */
static void
call_ended(void *entry, const void *reply, const struct error *error)
{
    const ProtobufCMessageDescriptor *type =
        reply == NULL ? NULL : ((const ProtobufCMessage *)reply)->descriptor;

    if (type == &sandbox_response__descriptor) {
        const ObjectMeta *metadata = ((const SandboxResponse *)reply)->sandbox->metadata;

        audit_set_sandbox(entry, metadata->workspace, metadata->name, metadata->id);
    } else if (type == &decide_approval_response__descriptor) {
        const HeldCommand *held = ((const DecideApprovalResponse *)reply)->approval->held;

        audit_set_sandbox(entry, held->workspace, held->sandbox, held->sandbox_id);
    }
    audit_end(entry, error);
}

int
audit_call(struct rpc_call *call, const void *request, struct error *error)
{
    const char *method = rpc_method(call)->name;

    if (!chain_is_kept() || only_reads(method))
        return 0;

    /* On a full disk, deleting is how room is made. */
    if (text_after(method, "Delete") == NULL && chain_check_room(error) < 0)
        return -1;

    struct audit_entry *entry = audit_begin(method, rpc_caller(call)->name, NULL);
    name_target(entry, call, unwrap(request));
    rpc_set_auditor(call, call_ended, entry);

    if (rpc_reply_type(call) != &exec_sandbox_event__descriptor) {
        audit_add_fields(entry, unwrap(request));
        audit_save(entry);
    }
    return 0;
}

struct audit_entry *
audit_entry_of(const struct rpc_call *call)
{
    return rpc_auditor(call);
}
