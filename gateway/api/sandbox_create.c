/* CreateSandbox. */
#include "gateway/api/sandbox_create.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/access/allowance.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/describe.h"
#include "gateway/api/services.h"
#include "gateway/api/staging.h"
#include "gateway/api/waiter.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/provider/grant.h"
#include "gateway/sandbox/metadata.h"
#include "gateway/sandbox/sharing.h"
#include "gateway/sandbox/spec.h"
#include "gateway/sandbox/terms.h"
#include "gateway/snapshot/catalogue.h"
#include "gateway/snapshot/origin.h"
#include "gateway/template/pool.h"
#include "gateway/template/templates.h"
#include "gateway/template/workload.h"
#include "policy/policy.h"
#include "proto/annotations.h"
#include "proto/time.h"

#define PATIENCE_MS 5000

static int
check_own_annotations(const CreateSandboxRequest *request, struct error *error)
{
    static const char *const known[] = { ANNOTATION_DRIVER, ANNOTATION_FROM_SNAPSHOT,
                                         ANNOTATION_MOUNTS, ANNOTATION_OUTLIVE_COMMAND };

    for (size_t i = 0; i < request->n_annotations; i++) {
        const char *key = request->annotations[i]->key;
        const char *nearest = text_nearest(key, known, COUNT(known));

        if (text_after(key, "nacre/") != NULL && !terms_knows(key) &&
            (nearest == NULL || !text_equal(key, nearest)))
            return error_invalid(error, "annotations", "this gateway does not know %s", key);
    }
    return 0;
}

static int
check_request(const CreateSandboxRequest *request, struct arena *arena, struct error *error)
{
    const char *unknown = wire_unknown_field(request, arena);

    if (unknown != NULL)
        return error_invalid(error, unknown, "this gateway does not enforce it; leave it out");

    if (request->spec == NULL)
        return error_invalid(error, "spec", "is required, though it may be empty");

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

/* The request as it would be with all that its template says written out. */
static const CreateSandboxRequest *
apply_template(const CreateSandboxRequest *request, const char *workspace, SandboxRecord *record,
               struct arena *arena, struct error *error)
{
    if (text_empty(request->workload_template))
        return request;

    const SandboxWorkloadTemplate *template =
        template_find(workspace, request->workload_template, error);
    CreateSandboxRequest *whole = arena_copy(arena, request, sizeof(*request));
    if (template == NULL ||
        (whole->spec = workload_apply(template->spec, request->spec, arena, error)) == NULL)
        return NULL;

    const char *driver = MAP_GET(template->metadata, annotations, ANNOTATION_DRIVER);
    if (driver != NULL && MAP_GET(request, annotations, ANNOTATION_DRIVER) == NULL)
        MAP_PUT(arena, whole, annotations, ANNOTATION_DRIVER, driver);

    record->provenance = wire_new(arena, &sandbox_workload_template_provenance__descriptor);
    record->provenance->name = request->workload_template;
    record->provenance->resource_version =
        arena_printf(arena, "%" PRIu64, template->metadata->resource_version);
    return whole;
}

/* Settles what the sandbox is made of. A fork brings its own origin. */
static int
choose_source(const CreateSandboxRequest *request, const char *workspace,
              const SnapshotRecord *origin, SandboxRecord *record, struct arena *arena,
              struct error *error)
{
    const char *snapshot = MAP_GET(request, annotations, ANNOTATION_FROM_SNAPSHOT);

    record->spec = arena_copy(arena, request->spec, sizeof(*request->spec));
    record->driver = MAP_GET(request, annotations, ANNOTATION_DRIVER);
    if (snapshot != NULL && (origin = catalogue_find(workspace, snapshot, error)) == NULL)
        return -1;
    if (origin != NULL && origin_apply(origin, record, arena, error) < 0)
        return -1;

    if (record->driver == NULL)
        record->driver = drivers_at(0)->type->name;
    return drivers_get(record->driver, error) == NULL ? -1 : 0;
}

static int
make_record(struct rpc_call *call, const CreateSandboxRequest *request,
            const SnapshotRecord *origin, SandboxRecord *record, struct error *error)
{
    struct arena *arena = rpc_arena(call);
    const char *workspace = scope_workspace(call, request->workspace_scope, error);

    if (workspace == NULL)
        return -1;

    request = apply_template(request, workspace, record, arena, error);
    if (request == NULL || check_request(request, arena, error) < 0)
        return -1;
    if (spec_check_marks(request->spec, rpc_caller(call)->role == ROLE_ADMIN, error) < 0 ||
        allowance_check_sandboxes(rpc_caller(call), error) < 0)
        return -1;
    if (sandbox_count() >= SANDBOX_MAX_COUNT)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the gateway has %d sandboxes, which is the limit", SANDBOX_MAX_COUNT);

    if (choose_source(request, workspace, origin, record, arena, error) < 0)
        return -1;
    if (request->spec->policy != NULL &&
        (record->spec->policy = policy_accept(arena, request->spec->policy, NULL, error)) == NULL)
        return error_invalid(error, "spec.policy", "%s", error->message);

    if (grant_accept(workspace, record->spec, arena, error) < 0 ||
        terms_settle(request, rpc_caller(call), record, arena, error) < 0)
        return -1;

    const char *name = choose_name(workspace, request->name, arena, error);
    if (name == NULL)
        return -1;

    record->metadata = make_metadata(request, workspace, name, arena);
    if (sharing_accept(record->metadata, rpc_caller(call)->role == ROLE_ADMIN, arena, error) < 0)
        return -1;
    if (services_check_requested(call, request, record, error) < 0)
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

int
create_check(struct rpc_call *call, const CreateSandboxRequest *request,
             const SnapshotRecord *origin, struct error *error)
{
    SandboxRecord record = SANDBOX_RECORD__INIT;

    return make_record(call, request, origin, &record, error);
}

void
create_and_reply(struct rpc_call *call, const CreateSandboxRequest *request,
                 const SnapshotRecord *origin)
{
    SandboxRecord record = SANDBOX_RECORD__INIT;
    struct error error;

    if (make_record(call, request, origin, &record, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    const char *owner = rpc_caller(call)->name;
    struct sandbox *sandbox = pool_claim(&record, owner, rpc_arena(call));
    if (sandbox == NULL)
        sandbox = lifecycle_create(&record, owner);

    sandbox->awaits_attachment = request->await_main_process_attachment;
    services_expose_requested(request, sandbox);
    waiter_start(call, sandbox, PATIENCE_MS, judge);
}

/* With a snapshot, origin_apply refuses any image but the snapshot's own. */
static int
check_image(const CreateSandboxRequest *request, struct error *error)
{
    if (request->spec == NULL || request->spec->template_ == NULL ||
        MAP_GET(request, annotations, ANNOTATION_FROM_SNAPSHOT) != NULL)
        return 0;
    return spec_check_unstaged("spec.template.image", request->spec->template_->image, error);
}

void
api_create_sandbox(struct rpc_call *call, const void *message)
{
    const CreateSandboxRequest *request = message;
    struct error error;

    if (check_image(request, &error) < 0 ||
        (request = staging_redeem(call, request, &error)) == NULL)
        rpc_fail(call, &error);
    else
        create_and_reply(call, request, NULL);
}
