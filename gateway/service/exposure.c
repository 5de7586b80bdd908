#include "gateway/service/exposure.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"

/* A new sandbox's services are stored just before it is, perhaps by another gateway. */
#define SWEEP_AFTER_MS (60 * 60 * 1000)

static loop_callback *tell_of_change;

static void
changed_elsewhere(UNUSED const char *workspace, UNUSED const char *name, UNUSED const void *before,
                  UNUSED const void *after)
{
    store_after_news(tell_of_change);
}

static struct collection exposures = { "services", &services_record__descriptor,
                                       .changed = changed_elsewhere };

int
exposures_load(loop_callback *changed, struct error *error)
{
    tell_of_change = changed;
    return collection_load(&exposures, error);
}

bool
exposures_exist(void)
{
    return collection_size(&exposures) > 0;
}

static void
forget(const char *sandbox_id)
{
    struct transaction *transaction = transaction_begin();

    transaction_remove(transaction, &exposures, "", sandbox_id);
    transaction_commit(transaction, NULL, NULL);
}

void
exposures_sweep(void)
{
    cleanup_arena struct arena arena = { 0 };
    struct records rows = collection_list(&exposures, NULL, NULL, &arena);

    for (size_t i = 0; i < rows.count; i++) {
        const ServicesRecord *row = rows.items[i];
        const ServiceRecord *first = row->n_services > 0 ? row->services[0] : NULL;

        if (first != NULL && sandbox_by_id(first->sandbox_id) == NULL &&
            clock_wall_ms() - first->created_ms > SWEEP_AFTER_MS)
            forget(arena_strdup(&arena, first->sandbox_id));
    }
}

void
exposures_forget(const struct sandbox *sandbox)
{
    /* One that was never stored, since another gateway took its name, is no longer held. */
    if (exposures_of(sandbox)->n_services > 0 && (sandbox_is_held(sandbox) || !sandbox->recorded))
        forget(sandbox->id);
}

const ServicesRecord *
exposures_of(const struct sandbox *sandbox)
{
    static const ServicesRecord none = SERVICES_RECORD__INIT;
    const ServicesRecord *row = collection_get(&exposures, "", sandbox->id);

    return row == NULL ? &none : row;
}

const ServiceRecord *
exposure_get(const struct sandbox *sandbox, const char *name)
{
    const ServicesRecord *row = exposures_of(sandbox);

    for (size_t i = 0; i < row->n_services; i++) {
        if (text_equal(row->services[i]->name, name))
            return row->services[i];
    }
    return NULL;
}

static int
compare_serials(const void *one, const void *other)
{
    uint64_t a = (*(ServiceRecord *const *)one)->serial;
    uint64_t b = (*(ServiceRecord *const *)other)->serial;

    return (a > b) - (a < b);
}

struct records
exposures_list(const char *workspace, struct arena *arena)
{
    struct records rows = collection_list(&exposures, NULL, NULL, arena);
    struct records found = { 0 };
    size_t most = 1;

    for (size_t i = 0; i < rows.count; i++)
        most += ((const ServicesRecord *)rows.items[i])->n_services;
    found.items = arena_alloc(arena, most, sizeof(*found.items));

    for (size_t i = 0; i < rows.count; i++) {
        const ServicesRecord *row = rows.items[i];

        for (size_t j = 0; j < row->n_services; j++) {
            const struct sandbox *sandbox = sandbox_by_id(row->services[j]->sandbox_id);

            if (sandbox != NULL && (workspace == NULL || text_equal(sandbox->workspace, workspace)))
                found.items[found.count++] = row->services[j];
        }
    }
    qsort(found.items, found.count, sizeof(*found.items), compare_serials);
    return found;
}

/* Stores the sandbox's services with that name's replaced by `service`, which may be NULL. */
static void
replace(struct transaction *transaction, const struct sandbox *sandbox, const char *name,
        ServiceRecord *service, struct arena *arena)
{
    const ServicesRecord *old = wire_copy(exposures_of(sandbox), arena);
    ServicesRecord row = SERVICES_RECORD__INIT;

    row.serial = MAX(old->serial, service == NULL ? 0 : service->serial);
    row.services = arena_alloc(arena, old->n_services + 1, sizeof(ServiceRecord *));
    for (size_t i = 0; i < old->n_services; i++) {
        if (!text_equal(old->services[i]->name, name))
            row.services[row.n_services++] = old->services[i];
    }
    if (service != NULL)
        row.services[row.n_services++] = service;

    if (row.n_services > 0)
        transaction_put(transaction, &exposures, "", sandbox->id, &row);
    else
        transaction_remove(transaction, &exposures, "", sandbox->id);
    tell_of_change(NULL);
}

const ServiceRecord *
exposure_put(struct transaction *transaction, const struct sandbox *sandbox, const char *name,
             uint32_t port, bool passes_bearer)
{
    cleanup_arena struct arena arena = { 0 };
    const ServiceRecord *known = exposure_get(sandbox, name);
    ServiceRecord *service =
        known != NULL ? wire_copy(known, &arena) : wire_new(&arena, &service_record__descriptor);
    char id[RANDOM_UUID_SIZE];

    if (known == NULL) {
        random_uuid(id);
        service->id = id;
        service->sandbox_id = sandbox->id;
        service->name = name;
        service->serial = collection_next_serial(&exposures);
        service->created_ms = clock_wall_ms();
    }
    service->version++;
    service->port = port;
    service->passes_bearer = passes_bearer;

    replace(transaction, sandbox, name, service, &arena);
    return exposure_get(sandbox, name);
}

void
exposure_remove(struct transaction *transaction, const struct sandbox *sandbox, const char *name)
{
    cleanup_arena struct arena arena = { 0 };

    replace(transaction, sandbox, name, NULL, &arena);
}
