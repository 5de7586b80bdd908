/* ExposeService and its siblings. */
#include "gateway/api/services.h"

#include "base/text.h"
#include "gateway/access/scope.h"
#include "gateway/api/api.h"
#include "gateway/api/commit.h"
#include "gateway/api/page.h"
#include "gateway/sandbox/terms.h"
#include "gateway/service/exposure.h"
#include "gateway/service/port.h"
#include "proto/map.h"
#include "proto/time.h"

#define MODE(name) SERVICE_AUTHORIZATION_MODE__SERVICE_AUTHORIZATION_MODE_##name

/*
 * NVIDIA's CLI puts the gateway's own port into every URL that it can parse, and prints any other
 * text as it is. Browsers and curl take plain HTTP for granted.
 */
static const char *
url_of(struct rpc_call *call, const struct sandbox *sandbox, const char *name)
{
    const struct service_address address = { sandbox->workspace, sandbox->name, name };
    const char *url = service_port_url(&address, rpc_arena(call));
    const char *plain = text_after(url, "http://");

    if (!rpc_caller(call)->replaces_ports || text_empty(url))
        return url;
    return plain != NULL ? plain : arena_printf(rpc_arena(call), "<%s>", url);
}

static ServiceEndpointResponse *
describe(struct rpc_call *call, const struct sandbox *sandbox, const ServiceRecord *service)
{
    struct arena *arena = rpc_arena(call);
    ServiceEndpointResponse *response = wire_new(arena, &service_endpoint_response__descriptor);
    ServiceEndpoint *endpoint = wire_new(arena, &service_endpoint__descriptor);
    ObjectMeta *metadata = wire_new(arena, &object_meta__descriptor);

    metadata->id = service->id;
    metadata->name = text_empty(service->name)
                         ? sandbox->name
                         : arena_printf(arena, "%s--%s", sandbox->name, service->name);
    metadata->workspace = sandbox->workspace;
    metadata->created_time = timestamp_from_ms(arena, service->created_ms);
    metadata->resource_version = service->version;
    MAP_PUT(arena, metadata, labels, "sandbox", sandbox->name);

    endpoint->metadata = metadata;
    endpoint->sandbox_id = sandbox->id;
    endpoint->sandbox = sandbox->name;
    endpoint->name = service->name;
    endpoint->target_port = service->port;
    endpoint->domain = true;
    endpoint->authorization_mode = service->passes_bearer ? MODE(BEARER_PASSTHROUGH) : MODE(STRIP);

    response->endpoint = endpoint;
    response->url = url_of(call, sandbox, service->name);
    return response;
}

static int
check_exposure(struct rpc_call *call, const SandboxRecord *record, const char *name, uint32_t port,
               ServiceAuthorizationMode mode, struct error *error)
{
    const ObjectMeta *metadata = record->metadata;
    const struct service_address address = { metadata->workspace, metadata->name, name };

    if (service_address_check(&address, error) < 0)
        return -1;
    if (port == 0 || port > UINT16_MAX)
        return error_invalid(error, "target_port", "must be from 1 to %d", UINT16_MAX);
    if (mode != MODE(UNSPECIFIED) && mode != MODE(STRIP) && mode != MODE(BEARER_PASSTHROUGH))
        return error_invalid(error, "authorization_mode", "this gateway does not know %d", mode);
    if (terms_check_unseen(record, rpc_caller(call), "a service", error) < 0)
        return -1;
    return service_port_open(error);
}

static int
check_count(size_t count, struct error *error)
{
    if (count <= EXPOSURE_MAX_PER_SANDBOX)
        return 0;
    return error_set(error, ERROR_RESOURCE_EXHAUSTED, "a sandbox may expose at most %d services",
                     EXPOSURE_MAX_PER_SANDBOX);
}

int
services_check_requested(struct rpc_call *call, const CreateSandboxRequest *request,
                         const SandboxRecord *record, struct error *error)
{
    struct strings names = { 0 };

    if (check_count(request->n_service_exposures, error) < 0)
        return -1;

    for (size_t i = 0; i < request->n_service_exposures; i++) {
        const SandboxServiceExposure *wanted = request->service_exposures[i];

        if (strings_contain(&names, wanted->service))
            return error_invalid(error, "service_exposures", "two have the name \"%s\"",
                                 wanted->service);
        if (check_exposure(call, record, wanted->service, wanted->target_port,
                           wanted->authorization_mode, error) < 0)
            return error_wrap(error, "service_exposures[%zu]", i);
        strings_add(&names, rpc_arena(call), wanted->service);
    }
    return 0;
}

static void
requested_stored(UNUSED void *context, const struct error *error)
{
    if (error != NULL)
        log_error("cannot store a new sandbox's services: %s", error->message);
}

void
services_expose_requested(const CreateSandboxRequest *request, const struct sandbox *sandbox)
{
    if (request->n_service_exposures == 0)
        return;

    struct transaction *transaction = transaction_begin();
    for (size_t i = 0; i < request->n_service_exposures; i++) {
        const SandboxServiceExposure *wanted = request->service_exposures[i];

        exposure_put(transaction, sandbox, wanted->service, wanted->target_port,
                     wanted->authorization_mode == MODE(BEARER_PASSTHROUGH));
    }
    transaction_commit(transaction, requested_stored, NULL);
}

void
services_add_urls(struct rpc_call *call, SandboxResponse *response)
{
    const struct sandbox *sandbox = sandbox_by_id(response->sandbox->metadata->id);
    const ServicesRecord *row = sandbox == NULL ? NULL : exposures_of(sandbox);

    for (size_t i = 0; row != NULL && i < row->n_services; i++) {
        const char *name = row->services[i]->name;

        MAP_PUT(rpc_arena(call), response, service_urls, name, url_of(call, sandbox, name));
    }
}

static int
expose(struct rpc_call *call, const ExposeServiceRequest *request, struct error *error)
{
    const struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, error);

    if (sandbox == NULL ||
        check_exposure(call, sandbox->record, request->name, request->target_port,
                       request->authorization_mode, error) < 0)
        return -1;
    if (exposure_get(sandbox, request->name) == NULL &&
        check_count(exposures_of(sandbox)->n_services + 1, error) < 0)
        return -1;

    struct transaction *transaction = transaction_begin();
    const ServiceRecord *service =
        exposure_put(transaction, sandbox, request->name, request->target_port,
                     request->authorization_mode == MODE(BEARER_PASSTHROUGH));
    commit_and_reply(call, transaction, describe(call, sandbox, service));
    return 0;
}

void
api_expose_service(struct rpc_call *call, const void *request)
{
    struct error error;

    if (expose(call, request, &error) < 0)
        rpc_fail(call, &error);
}

/* The sandbox may be NULL, with the error set. */
static const ServiceRecord *
find(const struct sandbox *sandbox, const char *name, struct error *error)
{
    const ServiceRecord *service = sandbox == NULL ? NULL : exposure_get(sandbox, name);

    if (service != NULL || sandbox == NULL)
        return service;
    if (text_empty(name))
        error_set(error, ERROR_NOT_FOUND, "sandbox \"%s\" has no unnamed service", sandbox->name);
    else
        error_set(error, ERROR_NOT_FOUND, "sandbox \"%s\" has no service \"%.64s\"", sandbox->name,
                  name);
    return NULL;
}

void
api_get_service(struct rpc_call *call, const void *message)
{
    const GetServiceRequest *request = message;
    struct error error;
    const struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);
    const ServiceRecord *service = find(sandbox, request->name, &error);

    if (service == NULL)
        rpc_fail(call, &error);
    else
        rpc_reply(call, describe(call, sandbox, service));
}

void
api_delete_service(struct rpc_call *call, const void *message)
{
    const DeleteServiceRequest *request = message;
    DeleteServiceResponse response = DELETE_SERVICE_RESPONSE__INIT;
    struct error error;

    if (scope_workspace(call, request->workspace_scope, &error) == NULL) {
        rpc_fail(call, &error);
        return;
    }

    const struct sandbox *sandbox =
        scope_sandbox(call, request->workspace_scope, request->sandbox, &error);
    if (find(sandbox, request->name, &error) != NULL) {
        struct transaction *transaction = transaction_begin();

        exposure_remove(transaction, sandbox, request->name);
        response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_COMPLETED;
        commit_and_reply(call, transaction, &response);
    } else if (request->allow_missing && error.code == ERROR_NOT_FOUND) {
        response.outcome = DELETION_OUTCOME__DELETION_OUTCOME_ALREADY_ABSENT;
        rpc_reply(call, &response);
    } else {
        rpc_fail(call, &error);
    }
}

void
api_list_services(struct rpc_call *call, const void *message)
{
    const ListServicesRequest *request = message;
    ListServicesResponse response = LIST_SERVICES_RESPONSE__INIT;
    const char *workspace;
    struct page page;
    struct error error;

    if (scope_workspaces(call, request->workspace_scope, &workspace, &error) < 0 ||
        page_open(&page, rpc_arena(call), request->page_size, request->page_token, &error) < 0) {
        rpc_fail(call, &error);
        return;
    }

    struct records services = exposures_list(workspace, rpc_arena(call));
    for (size_t i = 0; i < services.count && !page_is_full(&page); i++) {
        const ServiceRecord *service = services.items[i];
        const struct sandbox *sandbox = sandbox_by_id(service->sandbox_id);

        if ((text_empty(request->sandbox) || text_equal(request->sandbox, sandbox->name)) &&
            page_wants(&page, service->serial))
            page_add(&page, describe(call, sandbox, service));
    }

    response.services = (ServiceEndpointResponse **)page.items;
    response.n_services = page.count;
    response.next_page_token = page.next_token;
    rpc_reply(call, &response);
}
