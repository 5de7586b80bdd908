/*
 * UpdateSandbox. The sandbox is pinned from the checks to the reply, so it neither starts nor goes.
 * A new image reaches the driver before the record: one that cannot be had then changes nothing.
 */
#include <inttypes.h>

#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/describe.h"
#include "gateway/api/waiter.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/policy/ledger.h"
#include "gateway/sandbox/metadata.h"
#include "gateway/sandbox/spec.h"
#include "gateway/sandbox/terms.h"
#include "proto/messages.h"

/* Lives in the call's arena. */
struct update {
    struct rpc_call *call;
    struct sandbox *sandbox;
    const SandboxRecord *before;
    const SandboxRecord *after;
    struct driver_sandbox placement; /* with the new image */
};

static bool
has_image(const UpdateSandboxRequest *request)
{
    return request->optional_image_case != 0;
}

static int
check_request(const UpdateSandboxRequest *request, struct arena *arena, struct error *error)
{
    const char *unknown = wire_unknown_field(request, arena);
    const SandboxMapUpdate *labels = request->labels, *annotations = request->annotations;

    if (unknown != NULL)
        return error_invalid(error, unknown, "this gateway does not enforce it; leave it out");
    if (!has_image(request) && request->command == NULL && request->environment == NULL &&
        labels == NULL && annotations == NULL)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "give at least one of image, command, environment, labels, annotations");
    if (has_image(request) && text_empty(request->image))
        return error_invalid(error, "image", "must name an image");

    if (labels != NULL &&
        metadata_check_labels(MAP_ENTRIES(labels, values), labels->n_values, error) < 0)
        return -1;
    return annotations == NULL ? 0
                               : metadata_check_annotations(MAP_ENTRIES(annotations, values),
                                                            annotations->n_values, error);
}

static int
check_sandbox(const struct sandbox *sandbox, uint64_t expected_version, struct error *error)
{
    const SandboxRecord *record = sandbox->record;

    if (sandbox_check_held(sandbox, error) < 0)
        return -1;
    if (expected_version != 0 && expected_version != record->metadata->resource_version)
        return error_set(error, ERROR_ABORTED,
                         "sandbox \"%s\" is at resource version %" PRIu64 " now; get it again",
                         sandbox->name, record->metadata->resource_version);
    if (!lifecycle_is_at_rest(sandbox) || sandbox->phase == SANDBOX_PHASE__SANDBOX_PHASE_STARTING)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "sandbox \"%s\" is in phase %s; stop it before you update it",
                         sandbox->name, sandbox_phase_name(sandbox->phase));
    if (!lifecycle_is_settled(sandbox))
        return error_set(error, ERROR_ABORTED,
                         "something else is being done to sandbox \"%s\"; try again",
                         sandbox->name);
    return lifecycle_check_steady(sandbox, error);
}

static int
check_rights(const struct update *update, const UpdateSandboxRequest *request, struct error *error)
{
    const struct sandbox *sandbox = update->sandbox;
    const struct rpc_caller *caller = rpc_caller(update->call);
    bool is_overseen = terms_of(sandbox->record)->require_approval && caller->role != ROLE_ADMIN;

    /* Whoever approves a command knows what it does only with these files and variables. */
    if (is_overseen && (has_image(request) || request->environment != NULL))
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "sandbox \"%s\" requires approval, so another image or environment takes "
                         "the admin role",
                         sandbox->name);

    /* They are told that the owner asks for the main process. */
    if (is_overseen && request->command != NULL && !text_equal(caller->name, sandbox->owner))
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "sandbox \"%s\" requires approval, so only its owner or an admin may "
                         "change its main process",
                         sandbox->name);

    if (has_image(request) && sandbox->driver->type->change_image == NULL)
        return error_invalid(error, "image",
                             "the %s driver cannot give a sandbox another; create a new sandbox, "
                             "and copy the files over",
                             sandbox->driver->type->name);
    return 0;
}

/* Ours were acted on at its creation, and a policy's came with one of its revisions. */
static bool
is_fixed(const struct sandbox *sandbox, const char *annotation)
{
    return text_after(annotation, "nacre/") != NULL ||
           MAP_GET(ledger_stored(sandbox), annotations, annotation) != NULL;
}

/* Those that are fixed stay. They may be named too, as when a client sends back what it has got. */
static int
replace_annotations(ObjectMeta *metadata, const struct sandbox *sandbox,
                    const SandboxMapUpdate *wanted, struct arena *arena, struct error *error)
{
    const ObjectMeta *shown = sandbox_describe(sandbox, arena)->metadata;
    const ObjectMeta old = *metadata;

    metadata->n_annotations = 0;
    for (size_t i = 0; i < old.n_annotations; i++) {
        if (is_fixed(sandbox, old.annotations[i]->key))
            MAP_PUT(arena, metadata, annotations, old.annotations[i]->key,
                    old.annotations[i]->value);
    }

    for (size_t i = 0; i < wanted->n_values; i++) {
        const char *key = wanted->values[i]->key, *value = wanted->values[i]->value;
        const char *present = MAP_GET(shown, annotations, key);

        if (!is_fixed(sandbox, key))
            MAP_PUT(arena, metadata, annotations, key, value);
        else if (present == NULL || !text_equal(present, value))
            return error_invalid(error, "annotations", "%s cannot be changed by an update", key);
    }
    return metadata_check_annotations(MAP_ENTRIES(metadata, annotations), metadata->n_annotations,
                                      error);
}

static void
replace_map(void *message, const char *field, const SandboxMapUpdate *wanted, struct arena *arena)
{
    if (wanted != NULL)
        map_replace(arena, message, field, MAP_ENTRIES(wanted, values), wanted->n_values);
}

static int
plan(struct update *update, const UpdateSandboxRequest *request, struct error *error)
{
    struct arena *arena = rpc_arena(update->call);
    SandboxRecord *after = wire_copy(update->sandbox->record, arena);
    SandboxSpec *spec = after->spec;

    update->before = wire_copy(after, arena);
    update->after = after;

    /* A client may send back the image that it has got. */
    const char *image = spec->template_ == NULL ? "" : spec->template_->image;
    if (has_image(request) && !text_equal(request->image, image) &&
        spec_check_unstaged("image", request->image, error) < 0)
        return -1;

    if (has_image(request) && spec->template_ == NULL)
        spec->template_ = wire_new(arena, &sandbox_template__descriptor);
    if (has_image(request))
        spec->template_->image = request->image;
    if (request->command != NULL) {
        spec->command = request->command->argv;
        spec->n_command = request->command->n_argv;
    }
    replace_map(spec, "environment", request->environment, arena);
    replace_map(after->metadata, "labels", request->labels, arena);

    if (request->annotations != NULL && replace_annotations(after->metadata, update->sandbox,
                                                            request->annotations, arena, error) < 0)
        return -1;
    return spec_check(spec, error);
}

/* Takes only what an update changes: a lease or a provider may have changed the rest meanwhile. */
static void
apply(struct update *update, const SandboxRecord *source)
{
    SandboxRecord *record = wire_copy(update->sandbox->record, rpc_arena(update->call));

    record->spec->template_ = source->spec->template_;
    record->spec->command = source->spec->command;
    record->spec->n_command = source->spec->n_command;
    record->spec->environment = source->spec->environment;
    record->spec->n_environment = source->spec->n_environment;
    record->metadata->labels = source->metadata->labels;
    record->metadata->n_labels = source->metadata->n_labels;
    record->metadata->annotations = source->metadata->annotations;
    record->metadata->n_annotations = source->metadata->n_annotations;
    sandbox_replace_record(update->sandbox, record);
}

static void
finish(struct update *update, const struct error *error)
{
    struct sandbox *sandbox = update->sandbox;

    if (error == NULL) {
        sandbox_log(sandbox, LOG_LEVEL_INFO, "%s updated it", rpc_caller(update->call)->name);
        sandbox_announce(sandbox, SANDBOX_STATUS);
        reply_with_sandbox(update->call, sandbox_describe(sandbox, rpc_arena(update->call)));
    } else {
        rpc_fail(update->call, error);
    }
    lifecycle_unpin(sandbox);
}

static void
stored(void *context, const struct error *error)
{
    struct update *update = context;

    if (error != NULL)
        apply(update, update->before);
    finish(update, error);
}

static void
store(struct update *update)
{
    struct error error;

    if (sandbox_check_held(update->sandbox, &error) < 0) {
        finish(update, &error);
        return;
    }

    /* The record changes at once, or the next write of it for another reason would undo this. */
    apply(update, update->after);
    struct store_change change = sandbox_store_change(update->sandbox, rpc_arena(update->call));
    store_write(&change, 1, STORE_SURVIVES_POWER_CUT, stored, update);
}

static int
run_change_image(struct job *job)
{
    const struct update *update = job->context;

    return job->driver->type->change_image(job->driver, &job->work, &update->placement,
                                           &job->error);
}

static void
progressed(struct job *job, const char *reason, const char *message)
{
    sandbox_note_event(((struct update *)job->context)->sandbox, reason, message);
}

static void
image_changed(struct job *job)
{
    if (job->result < 0)
        finish(job->context, &job->error);
    else
        store(job->context);
}

void
api_update_sandbox(struct rpc_call *call, const void *message)
{
    static const struct job_type change_image = { run_change_image, progressed, image_changed };
    const UpdateSandboxRequest *request = message;
    struct update *update = arena_new(rpc_arena(call), struct update);
    struct error error;

    update->call = call;
    update->sandbox = scope_sandbox(call, request->workspace_scope, request->name, &error);
    if (update->sandbox == NULL || check_request(request, rpc_arena(call), &error) < 0 ||
        check_sandbox(update->sandbox, request->expected_resource_version, &error) < 0 ||
        check_rights(update, request, &error) < 0 || plan(update, request, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    lifecycle_pin(update->sandbox);
    if (!has_image(request)) {
        store(update);
        return;
    }
    update->placement = update->sandbox->placement;
    update->placement.image = request->image;
    job_start(&change_image, update->sandbox->driver, update);
}
