/* CreateSandbox. */
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/access/allowance.h"
#include "gateway/api/api.h"
#include "gateway/api/metadata.h"
#include "gateway/api/scope.h"
#include "gateway/api/waiter.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/lifecycle.h"
#include "gateway/sandbox/sharing.h"
#include "gateway/sandbox/spec.h"
#include "policy/policy.h"
#include "proto/annotations.h"
#include "proto/time.h"

#define PATIENCE_MS 5000
#define MAX_SPEC_SIZE MIB

static int
check_own_annotations(const CreateSandboxRequest *request, struct error *error)
{
    static const char *const known[] = { ANNOTATION_DRIVER, ANNOTATION_MOUNTS,
                                         ANNOTATION_OUTLIVE_COMMAND };

    for (size_t i = 0; i < request->n_annotations; i++) {
        const char *key = request->annotations[i]->key;
        const char *nearest = text_nearest(key, known, COUNT(known));

        if (text_after(key, "nacre/") != NULL && (nearest == NULL || !text_equal(key, nearest)))
            return error_invalid(error, "annotations", "this gateway does not know %s", key);
    }
    return 0;
}

static int
check_request(const CreateSandboxRequest *request, struct arena *arena, struct error *error)
{
    const char *unknown = wire_unknown_field(request, arena);

    if (unknown == NULL && !text_empty(request->workload_template))
        unknown = "workload_template";
    if (unknown == NULL && request->n_service_exposures > 0)
        unknown = "service_exposures";
    if (unknown != NULL)
        return error_invalid(error, unknown, "this gateway does not enforce it; leave it out");

    if (request->spec == NULL)
        return error_invalid(error, "spec", "is required, though it may be empty");
    if (protobuf_c_message_get_packed_size(&request->spec->base) > MAX_SPEC_SIZE)
        return error_invalid(error, "spec", "larger than %zu bytes", MAX_SPEC_SIZE);

    if ((!text_empty(request->name) && metadata_check_name("name", request->name, error) < 0) ||
        metadata_check_labels(MAP_ENTRIES(request, labels), request->n_labels, error) < 0 ||
        metadata_check_annotations(MAP_ENTRIES(request, annotations), request->n_annotations,
                                   error) < 0 ||
        check_own_annotations(request, error) < 0)
        return -1;
    return spec_check(request->spec, error);
}

static const char *
choose_name(const char *workspace, const char *wanted, struct arena *arena, struct error *error)
{
    const struct sandbox *holder = sandbox_by_name(workspace, wanted);

    if (holder != NULL && holder->failure.code != ERROR_NONE) {
        error_set(error, ERROR_ALREADY_EXISTS,
                  "sandbox \"%s\" already exists and has failed; delete it first, with `openshell "
                  "sandbox delete %s`. It failed because: %s",
                  wanted, wanted, holder->failure.message);
        return NULL;
    }
    if (holder != NULL) {
        error_set(error, ERROR_ALREADY_EXISTS, "sandbox \"%s\" already exists", wanted);
        return NULL;
    }

    const char *name = text_empty(wanted) ? metadata_make_name(arena, false) : wanted;
    while (sandbox_by_name(workspace, name) != NULL)
        name = metadata_make_name(arena, true);
    return name;
}

static ObjectMeta *
make_metadata(const CreateSandboxRequest *request, const char *workspace, const char *name,
              struct arena *arena)
{
    ObjectMeta *metadata = wire_new(arena, &object_meta__descriptor);
    char id[RANDOM_UUID_SIZE];

    random_uuid(id);
    metadata->id = arena_strdup(arena, id);
    metadata->name = name;
    metadata->workspace = workspace;
    metadata->created_time = timestamp_from_ms(arena, clock_wall_ms());

    for (size_t i = 0; i < request->n_labels; i++)
        MAP_PUT(arena, metadata, labels, request->labels[i]->key, request->labels[i]->value);
    for (size_t i = 0; i < request->n_annotations; i++)
        MAP_PUT(arena, metadata, annotations, request->annotations[i]->key,
                request->annotations[i]->value);
    return metadata;
}

static int
make_record(struct rpc_call *call, const CreateSandboxRequest *request, SandboxRecord *record,
            struct error *error)
{
    struct arena *arena = rpc_arena(call);
    const char *workspace = scope_workspace(call, request->workspace_scope, error);

    if (workspace == NULL || check_request(request, arena, error) < 0)
        return -1;
    if (allowance_check_sandboxes(rpc_caller(call), error) < 0)
        return -1;
    if (sandbox_count() >= SANDBOX_MAX_COUNT)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway has %d sandboxes, which is the limit", SANDBOX_MAX_COUNT);

    record->driver = MAP_GET(request, annotations, ANNOTATION_DRIVER);
    if (record->driver == NULL)
        record->driver = drivers_at(0)->type->name;
    if (drivers_get(record->driver, error) == NULL)
        return -1;

    record->spec = arena_copy(arena, request->spec, sizeof(*request->spec));
    if (request->spec->policy != NULL &&
        (record->spec->policy = policy_accept(arena, request->spec->policy, NULL, error)) == NULL)
        return error_invalid(error, "spec.policy", "%s", error->message);

    if (grant_accept(workspace, record->spec, arena, error) < 0)
        return -1;

    const char *name = choose_name(workspace, request->name, arena, error);
    if (name == NULL)
        return -1;

    record->metadata = make_metadata(request, workspace, name, arena);
    if (sharing_accept(record->metadata, rpc_caller(call)->role == ROLE_ADMIN, arena, error) < 0)
        return -1;

    record->serial = sandbox_next_serial();
    return 0;
}

static bool
judge(struct rpc_call *call, struct sandbox *sandbox, enum sandbox_news news, bool slow)
{
    bool failed = sandbox->failure.code != ERROR_NONE;
    struct error error;

    if (news == SANDBOX_GONE) {
        error_set(&error, ERROR_ABORTED, "sandbox \"%s\" was deleted meanwhile", sandbox->name);
        rpc_fail(call, failed ? &sandbox->failure : &error);
        return true;
    }

    /* While the caller is still here it gets the cause, and the name is free for another try. */
    if (news == SANDBOX_FAILED && sandbox->record->intent == INTENT__RUN)
        lifecycle_abandon(sandbox);

    bool provisioning = sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_PROVISIONING;
    if (failed || !sandbox->recorded || (provisioning && !slow))
        return false;

    /* NVIDIA's CLI waits to see the phase change, however far the sandbox has got. */
    Sandbox *description = sandbox_describe(sandbox, rpc_arena(call));
    description->status = wire_new(rpc_arena(call), &sandbox_status__descriptor);
    description->status->phase = SANDBOX_PHASE__SANDBOX_PHASE_PROVISIONING;
    reply_with_sandbox(call, description);
    return true;
}

void
api_create_sandbox(struct rpc_call *call, const void *message)
{
    const CreateSandboxRequest *request = message;
    SandboxRecord record = SANDBOX_RECORD__INIT;
    struct error error;

    if (make_record(call, request, &record, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct sandbox *sandbox = lifecycle_create(&record, rpc_caller(call)->name);
    sandbox->awaits_attachment = request->await_main_process_attachment;
    waiter_start(call, sandbox, PATIENCE_MS, judge);
}
