#include "gateway/provider/route.h"

#include "base/log.h"
#include "base/table.h"
#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/provider/draft.h"
#include "gateway/provider/endpoints.h"
#include "proto/map.h"

#define KIND "inference-route"

struct route {
    struct arena arena;
    const RouteRecord *record;
};

static struct table routes;
static bool require_rule;
static loop_callback *report_news;

static char *
key_of(const char *workspace, const char *name)
{
    return xasprintf("%s/%s", workspace, name);
}

const RouteRecord *
route_find(const char *workspace, const char *name)
{
    cleanup_free char *key = key_of(workspace, name);
    const struct route *route = table_get(&routes, key);

    return route == NULL ? NULL : route->record;
}

struct store_change
route_change(const char *workspace, const char *name, const RouteRecord *record,
             struct arena *arena)
{
    struct store_change change = { STORE_DELETE, { .kind = KIND, workspace, name } };

    if (record != NULL) {
        change.action = STORE_PUT;
        change.row.body = wire_pack(record, arena);
    }
    return change;
}

void
route_install(const char *workspace, const char *name, const RouteRecord *record)
{
    cleanup_free char *key = key_of(workspace, name);
    cleanup_free struct route *old = table_remove(&routes, key);

    if (record != NULL) {
        struct route *route = xcalloc(1, sizeof(*route));

        route->record = wire_copy(record, &route->arena);
        table_put(&routes, key, route);
    }
    if (old != NULL)
        arena_free(&old->arena);
}

static int
read_row(const struct store_row *row, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const RouteRecord *record = wire_unpack(&route_record__descriptor, row->body, &arena, error);

    if (record == NULL)
        return error_wrap(error, "the database's inference route of \"%s\" is damaged",
                          row->workspace);
    route_install(row->workspace, row->name, record);
    return 0;
}

static void
follow(UNUSED void *context, const struct store_change *change)
{
    struct error error;

    if (change->action == STORE_DELETE)
        route_install(change->row.workspace, change->row.name, NULL);
    else if (read_row(&change->row, &error) < 0)
        log_fatal("%s", error.message);
    store_after_news(report_news);
}

int
routes_load(bool rule_required, loop_callback *news, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct store_rows rows;

    require_rule = rule_required;
    report_news = news;
    if (store_load(KIND, &arena, &rows, error) < 0)
        return -1;

    for (size_t i = 0; i < rows.count; i++) {
        if (read_row(&rows.items[i], error) < 0)
            return -1;
    }
    store_follow(KIND, follow, NULL);
    return 0;
}

/* One of the type's own variables, or the only credential whatever it is called, or "". */
static const char *
choose_variable(const Provider *provider, const struct provider_type *type, struct error *error)
{
    for (const char *const *variable = type->variables; *variable != NULL; variable++) {
        if (MAP_GET(provider, credentials, *variable) != NULL)
            return *variable;
    }
    if (provider->n_credentials <= 1)
        return provider->n_credentials == 0 ? "" : provider->credentials[0]->key;

    error_invalid(error, "provider_name", "\"%s\" has several credentials; call the API's key %s",
                  provider->metadata->name, type->variables[0]);
    return NULL;
}

Egress__InferenceRoute *
route_resolve(const char *workspace, const RouteRecord *record, struct arena *arena,
              struct error *error)
{
    const struct provider *sealed = provider_find(workspace, record->provider);

    if (sealed == NULL) {
        error_set(error, ERROR_FAILED_PRECONDITION,
                  "provider \"%.256s\" not found in workspace \"%s\"; create it with `openshell "
                  "provider create`",
                  record->provider, workspace);
        return NULL;
    }

    const Provider *provider = provider_unseal(sealed, arena, error);
    if (provider == NULL)
        return NULL;

    const struct provider_type *type = provider_type_of(provider);
    if (type->api == PROVIDER_API_NONE) {
        error_invalid(error, "provider_name",
                      "\"%s\" has the type %s, which serves no models; use openai, anthropic, "
                      "nvidia or deepinfra",
                      sealed->name, provider->type);
        return NULL;
    }

    const char *variable = choose_variable(provider, type, error);
    if (variable == NULL)
        return NULL;

    Egress__InferenceRoute *route = wire_new(arena, &egress__inference_route__descriptor);
    const char *own_url = provider_type_own_url(type, provider);

    route->api = type->api == PROVIDER_API_ANTHROPIC
                     ? EGRESS__INFERENCE_API__INFERENCE_API_ANTHROPIC
                     : EGRESS__INFERENCE_API__INFERENCE_API_OPENAI;
    route->model = arena_strdup(arena, record->model);
    route->timeout_seconds = record->timeout_seconds;
    route->rule_required = require_rule;
    route->base_url = endpoints_base_url(own_url != NULL ? own_url : type->base_url, arena, error);
    route->api_key = text_empty(variable) ? "" : MAP_GET(provider, credentials, variable);
    route->expires_ms = draft_expiry_ms(provider, variable);
    return route->base_url == NULL ? NULL : route;
}
