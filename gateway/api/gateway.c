/* What the gateway says of itself. */
#include "base/text.h"
#include "gateway/api/api.h"
#include "gateway/api/probe.h"
#include "gateway/driver/doctor.h"
#include "proto/messages.h"

void
api_health(struct rpc_call *call, UNUSED const void *request)
{
    HealthResponse response = HEALTH_RESPONSE__INIT;

    response.status = SERVICE_STATUS__SERVICE_STATUS_HEALTHY;
    response.version = NACRE_VERSION;
    rpc_reply(call, &response);
}

static ResourceCapabilities *
describe_resources(const struct driver_capabilities *found, struct arena *arena)
{
    ResourceCapabilities *resources = wire_new(arena, &resource_capabilities__descriptor);

    resources->cpu = wire_new(arena, &cpu_resource_capabilities__descriptor);
    resources->cpu->limit_supported = found->cpu_limit;
    resources->memory = wire_new(arena, &memory_resource_capabilities__descriptor);
    resources->memory->limit_supported = found->memory_limit;
    resources->gpu = wire_new(arena, &gpu_resource_capabilities__descriptor);
    resources->gpu->default_selection_supported = found->gpus;
    resources->gpu->count_selection_supported = found->gpus;
    return resources;
}

static ComputeDriverInfo *
describe_driver(const char *name, const struct driver_capabilities *found, struct arena *arena)
{
    ComputeDriverInfo *info = wire_new(arena, &compute_driver_info__descriptor);

    info->name = name;
    info->capabilities = wire_new(arena, &compute_driver_capabilities__descriptor);
    info->capabilities->driver_name = name;
    info->capabilities->driver_version = text_escaped(arena, found->version ? found->version : "");
    info->capabilities->resource_capabilities = describe_resources(found, arena);
    return info;
}

static bool
works(const struct driver_capabilities *found)
{
    for (size_t i = 0; i < found->n_checks; i++) {
        if (found->checks[i].outcome == CHECK_FAILED)
            return false;
    }
    return true;
}

static void
reply_with_info(struct rpc_call *call, const struct driver_capabilities *found)
{
    GetGatewayInfoResponse response = GET_GATEWAY_INFO_RESPONSE__INIT;
    struct arena *arena = rpc_arena(call);
    size_t working = 0;

    response.gateway_version = NACRE_VERSION;
    response.n_compute_drivers = drivers_count();
    response.compute_drivers = arena_alloc(arena, drivers_count(), sizeof(ComputeDriverInfo *));
    for (size_t i = 0; i < drivers_count(); i++) {
        response.compute_drivers[i] = describe_driver(drivers_at(i)->type->name, &found[i], arena);
        working += works(&found[i]);
    }

    response.status = working == drivers_count() ? SERVICE_STATUS__SERVICE_STATUS_HEALTHY
                      : working > 0              ? SERVICE_STATUS__SERVICE_STATUS_DEGRADED
                                                 : SERVICE_STATUS__SERVICE_STATUS_UNHEALTHY;
    rpc_reply(call, &response);
}

void
api_get_gateway_info(struct rpc_call *call, UNUSED const void *request)
{
    probe_drivers(call, reply_with_info);
}

static void
reply_with_checks(struct rpc_call *call, const struct driver_capabilities *found)
{
    CheckHostResponse response = CHECK_HOST_RESPONSE__INIT;

    for (size_t i = 0; i < drivers_count(); i++)
        doctor_add_checks(&response, rpc_arena(call), drivers_at(i)->type->name, &found[i]);
    rpc_reply(call, &response);
}

void
api_check_host(struct rpc_call *call, UNUSED const void *request)
{
    probe_drivers(call, reply_with_checks);
}
