/* The Inference service, under the names of releases 0.0.72 and 0.0.111. */
#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/loop.h"
#include "gateway/provider/route.h"
#include "gateway/provider/verify.h"
#include "gateway/rotation/provider_change.h"
#include "proto/messages.h"

#define MAX_MODEL_LENGTH 1024
#define MAX_TIMEOUT_SECONDS 86400

struct place {
    const char *workspace;
    const char *name;
};

/* A route on its way in or out. Lives in the call's arena, which is the worker's while it runs. */
struct setting {
    struct rpc_call *call;
    struct place place;
    RouteRecord *record; /* NULL removes the route */

    const Egress__InferenceRoute *resolved;
    ValidatedEndpoint *validated;
    atomic_bool cancelled;
    struct error error;
};

/* Release 0.0.72 has messages of its own, which lack only the workspace. */
static const void *
recast(const void *message, const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    struct error impossible;

    return must_allocate(wire_unpack(type, wire_pack(message, arena), arena, &impossible));
}

static int
find_place(struct rpc_call *call, const char *workspace, const char *route_name,
           struct place *place, struct error *error)
{
    place->workspace = scope_named_workspace(call, workspace, error);
    if (place->workspace == NULL)
        return -1;

    place->name = text_empty(route_name) ? ROUTE_LOCAL : route_name;
    if (!text_equal(place->name, ROUTE_LOCAL) && !text_equal(place->name, ROUTE_SYSTEM))
        return error_invalid(error, "route_name",
                             "\"%.256s\" is not one of: " ROUTE_LOCAL ", " ROUTE_SYSTEM,
                             route_name);
    return 0;
}

void
api_get_inference_route(struct rpc_call *call, const void *message)
{
    const GetInferenceRouteRequest *request =
        recast(message, &get_inference_route_request__descriptor, rpc_arena(call));
    GetInferenceRouteResponse response = GET_INFERENCE_ROUTE_RESPONSE__INIT;
    const RouteRecord *record = NULL;
    struct place place;
    struct error error;

    if (find_place(call, request->workspace, request->route_name, &place, &error) == 0 &&
        (record = route_find(place.workspace, place.name)) == NULL)
        error_set(&error, ERROR_NOT_FOUND,
                  "the route %s is not set in workspace \"%s\"; run `openshell inference set "
                  "--provider NAME --model MODEL`",
                  place.name, place.workspace);
    if (record == NULL) {
        rpc_fail(call, &error);
        return;
    }

    response.workspace = place.workspace;
    response.route_name = place.name;
    response.provider_name = record->provider;
    response.model_id = record->model;
    response.version = record->version;
    response.timeout_secs = record->timeout_seconds;
    rpc_reply(call, recast(&response, rpc_reply_type(call), rpc_arena(call)));
}

static void
apply(struct change *change)
{
    const struct setting *setting = change->request;

    route_install(setting->place.workspace, setting->place.name, setting->record);
    change_bind_workspace(change, setting->place.workspace);
}

static int
plan_set(struct change *change, struct error *error)
{
    const struct setting *setting = change->request;
    const struct place *place = &setting->place;
    const RouteRecord *old = route_find(place->workspace, place->name);
    SetInferenceRouteResponse *response =
        wire_new(change->arena, &set_inference_route_response__descriptor);
    RouteRecord *record = setting->record;

    /* It may have been deleted while the route was tried. */
    if (scope_check_workspace(change->call, place->workspace, error) < 0)
        return -1;

    record->version = old == NULL ? 1 : old->version + 1;
    change->write = route_change(place->workspace, place->name, record, change->arena);
    change->write.row.owner = rpc_caller(change->call)->name;

    response->workspace = place->workspace;
    response->route_name = place->name;
    response->provider_name = record->provider;
    response->model_id = record->model;
    response->version = record->version;
    response->timeout_secs = record->timeout_seconds;
    response->validation_performed = setting->validated != NULL;
    response->validated_endpoints = (ValidatedEndpoint **)&setting->validated;
    response->n_validated_endpoints = setting->validated != NULL;
    change->reply = recast(response, rpc_reply_type(change->call), change->arena);
    return 0;
}

static const struct change_steps set_steps = { plan_set, apply, NULL, NULL };

static void
verify(void *context)
{
    struct setting *setting = context;

    setting->validated = verify_route(setting->resolved, &setting->cancelled,
                                      rpc_arena(setting->call), &setting->error);
}

static void
verified(void *context)
{
    struct setting *setting = context;

    if (setting->validated == NULL)
        rpc_fail(setting->call, &setting->error);
    else
        change_begin(setting->call, setting, &set_steps);
}

static void
cancelled(void *context)
{
    struct setting *setting = context;

    setting->cancelled = true;
}

static int
read_setting(const SetInferenceRouteRequest *request, struct setting *setting, struct error *error)
{
    struct arena *arena = rpc_arena(setting->call);
    const char *model = request->model_id;

    if (find_place(setting->call, request->workspace, request->route_name, &setting->place, error) <
        0)
        return -1;
    if (text_empty(request->provider_name))
        return error_invalid(error, "provider_name", "is required");
    if (model[strspn(model, " ")] == '\0' || strlen(model) > MAX_MODEL_LENGTH ||
        !text_equal(text_escaped(arena, model), model))
        return error_invalid(error, "model_id", "must be 1 to %d bytes, with no control character",
                             MAX_MODEL_LENGTH);
    if (request->timeout_secs > MAX_TIMEOUT_SECONDS)
        return error_invalid(error, "timeout_secs", "over the limit of %d", MAX_TIMEOUT_SECONDS);

    setting->record = wire_new(arena, &route_record__descriptor);
    setting->record->provider = request->provider_name;
    setting->record->model = model;
    setting->record->timeout_seconds = (uint32_t)request->timeout_secs;

    setting->resolved = route_resolve(setting->place.workspace, setting->record, arena, error);
    return setting->resolved == NULL ? -1 : 0;
}

void
api_set_inference_route(struct rpc_call *call, const void *message)
{
    static const struct rpc_events events = { .cancelled = cancelled };
    const SetInferenceRouteRequest *request =
        recast(message, &set_inference_route_request__descriptor, rpc_arena(call));
    struct setting *setting = arena_new(rpc_arena(call), struct setting);

    setting->call = call;
    if (read_setting(request, setting, &setting->error) < 0) {
        rpc_fail(call, &setting->error);
    } else if (request->no_verify) {
        change_begin(call, setting, &set_steps);
    } else {
        rpc_attend(call, &events, setting);
        loop_work(verify, verified, setting);
    }
}

static int
plan_delete(struct change *change, UNUSED struct error *error)
{
    const struct place *place = &((const struct setting *)change->request)->place;
    DeleteInferenceRouteResponse *response =
        wire_new(change->arena, &delete_inference_route_response__descriptor);

    response->deleted = route_find(place->workspace, place->name) != NULL;
    if (response->deleted)
        change->write = route_change(place->workspace, place->name, NULL, change->arena);
    change->reply = response;
    return 0;
}

void
api_delete_inference_route(struct rpc_call *call, const void *message)
{
    static const struct change_steps steps = { plan_delete, apply, NULL, NULL };
    const DeleteInferenceRouteRequest *request = message;
    struct setting *setting = arena_new(rpc_arena(call), struct setting);
    struct error error;

    if (find_place(call, request->workspace, request->route_name, &setting->place, &error) < 0)
        rpc_fail(call, &error);
    else
        change_begin(call, setting, &steps);
}
