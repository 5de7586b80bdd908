#include "gateway/template/pool.h"

#include <openssl/sha.h>

#include "base/clock.h"
#include "base/text.h"
#include "drivers/image/reference.h"
#include "drivers/types.h"
#include "gateway/cluster/replicas.h"
#include "gateway/rpc/drain.h"
#include "gateway/template/shares.h"
#include "gateway/template/templates.h"
#include "gateway/template/workload.h"
#include "proto/annotations.h"
#include "proto/map.h"

/* Spares that are being started: each takes one of the loop's workers. */
#define MAX_COMING_IN_POOL 4
#define MAX_COMING 16

/* Starting the next spare would take the processor from the first command of a claimed one. */
#define REFILL_DELAY_MS 100
#define REVIEW_MS 1000

#define FIRST_BACKOFF_MS 1000
#define LAST_BACKOFF_MS (5 * 60 * 1000)

/* Of a template that asks for spares. */
struct pool {
    const SandboxWorkloadTemplate *template; /* good only during a review */
    uint32_t share;                          /* of the operator's limit */
    uint32_t ready;
    uint32_t coming;

    struct error failure; /* its code is ERROR_NONE once a spare has got ready since */
    int64_t backoff_ms;
    int64_t retry_ms;
};

static struct {
    const struct gateway_config *config;
    char settings[2 * SHA256_DIGEST_LENGTH + 1];
    struct table by_template_id;
    struct timer *timer;
    bool is_due; /* the timer has been set short */
    bool has_reviewed;
} pools;

static struct pool *
pool_of(const struct spare *spare)
{
    return table_get(&pools.by_template_id, spare->record->template_id);
}

static void
review_soon(void)
{
    if (!pools.is_due)
        timer_start(pools.timer, REFILL_DELAY_MS);
    pools.is_due = true;
}

/* Failures that come during one wait count as one, and a long time without any is a fresh start. */
static void
back_off(struct pool *pool, const char *template, const struct error *error)
{
    int64_t now_ms = clock_steady_ms();

    if (now_ms < pool->retry_ms)
        return;
    if (now_ms - pool->retry_ms > LAST_BACKOFF_MS)
        pool->backoff_ms = 0;

    pool->failure = *error;
    pool->backoff_ms = MIN(MAX(2 * pool->backoff_ms, FIRST_BACKOFF_MS), LAST_BACKOFF_MS);
    pool->retry_ms = now_ms + pool->backoff_ms;
    log_warn("template %s: a warm sandbox failed, and the next is due in %d s: %s", template,
             (int)(pool->backoff_ms / 1000), error->message);
}

static void
spare_failed(const struct spare *spare, const struct error *error)
{
    if (pool_of(spare) != NULL)
        back_off(pool_of(spare), spare->record->template_, error);
}

static void
spare_ready(const struct spare *spare)
{
    log_debug("template %s: warm sandbox %s is ready", spare->record->template_, spare->record->id);
    if (pool_of(spare) != NULL)
        pool_of(spare)->failure.code = ERROR_NONE;
    review_soon();
}

static const char *
image_of(const char *named)
{
    return text_empty(named) ? pools.config->sandbox_image : named;
}

/* Why a sandbox that was made beforehand would not do for the template, or NULL. */
static const char *
obstacle(const SandboxWorkloadTemplate *template)
{
    const char *image = image_of(template->spec->workload->image);

    if (pools.config->mounts.count > 0)
        return "a gateway with --mount keeps no pools";
    if (pools.config->image_pull_policy == CONFIG_PULL_ALWAYS &&
        (image == NULL || strchr(image, '@') == NULL))
        return "under --image-pull-policy always, only an image named by its digest has a pool";
    return NULL;
}

/* Returns the pools that the templates now ask for, in their order, and forgets the others. */
static struct pool **
gather(struct arena *arena, size_t *count)
{
    struct records templates = templates_list(NULL, arena);
    struct pool **wanted = arena_alloc(arena, templates.count + 1, sizeof(struct pool *));
    struct table former = pools.by_template_id;

    pools.by_template_id = (struct table){ 0 };
    for (size_t i = 0; i < templates.count; i++) {
        const SandboxWorkloadTemplate *template =
            ((const TemplateRecord *)templates.items[i])->template_;

        if (workload_pool_size(template->spec) == 0 || obstacle(template) != NULL)
            continue;

        struct pool *pool = table_remove(&former, template->metadata->id);
        if (pool == NULL)
            pool = xcalloc(1, sizeof(*pool));
        pool->template = template;
        pool->ready = pool->coming = 0;
        table_put(&pools.by_template_id, template->metadata->id, pool);
        wanted[(*count)++] = pool;
    }
    table_free(&former, free);
    return wanted;
}

static void
allot(struct pool **wanted, size_t count, struct arena *arena)
{
    uint32_t *shares = arena_alloc(arena, count + 1, sizeof(*shares));

    for (size_t i = 0; i < count; i++)
        shares[i] = workload_pool_size(wanted[i]->template->spec);
    shares_fit(shares, count, (uint32_t)pools.config->warm_sandboxes);
    for (size_t i = 0; i < count; i++)
        wanted[i]->share = shares[i];
}

/* What is on a dead gateway's own host waits for its return, for as long as the template lasts. */
static bool
is_abandoned(const SpareRecord *record)
{
    const SandboxWorkloadTemplate *template = template_get(record->workspace, record->template_);
    struct error ignored;
    const struct driver_type *driver = driver_find(record->driver, &ignored);

    if (replica_is_alive(record->holder))
        return false;
    if (driver != NULL && driver->is_remote)
        return drivers_get(record->driver, &ignored) != NULL;
    return template == NULL || !text_equal(template->metadata->id, record->template_id);
}

/*
 * For a row that has no spare here: another gateway's, or one from before a restart. After the
 * first review, it is one whose claim the database refused, and whose id may have its caller's
 * services.
 */
static void
review_row(const SpareRecord *record)
{
    const struct pool *pool = table_get(&pools.by_template_id, record->template_id);
    struct error ignored;

    if (!text_equal(record->holder, store_gateway())) {
        if (is_abandoned(record))
            spare_discard_stored(record);
    } else if (pools.has_reviewed || pool == NULL ||
               !text_equal(record->settings, pools.settings) ||
               spare_adopt(record, pool->template, &ignored) < 0) {
        spare_discard_stored(record);
    }
}

/* Counts the spare in its pool, or discards it. */
static void
review_spare(struct spare *spare)
{
    struct pool *pool = pool_of(spare);

    if (spare->state == SPARE_GOING || pool == NULL || spare_stored(spare->record->id) == NULL ||
        pool->ready + pool->coming >= pool->share)
        spare_discard(spare);
    else if (spare->state == SPARE_READY)
        pool->ready++;
    else
        pool->coming++;
}

/* One at a time, and only from a full pool. A spare's image is as old as the spare is. */
static void
retire_if_old(struct spare *spare)
{
    struct pool *pool = pool_of(spare);
    int64_t age_ms = clock_wall_ms() - spare->record->created_ms;

    if (spare->state == SPARE_READY && pool->ready == pool->share &&
        age_ms > (int64_t)pools.config->warm_lifetime_ms) {
        pool->ready--;
        spare_discard(spare);
    }
}

static bool
has_room(const struct pool *pool)
{
    uint32_t most_coming = pool->failure.code == ERROR_NONE ? MAX_COMING_IN_POOL : 1;

    return pool->ready + pool->coming < pool->share && pool->coming < most_coming &&
           clock_steady_ms() >= pool->retry_ms;
}

/* Spares that are going still count, so the limit holds even while a driver is slow to delete. */
static void
refill(struct pool **wanted, size_t count)
{
    size_t total = 0, coming = 0;
    struct error error;

    for (const struct spare *spare = NULL; (spare = spare_next(spare)) != NULL; total++)
        coming += spare->state == SPARE_COMING;

    for (size_t turn = 0; turn < MAX_COMING_IN_POOL * count; turn++) {
        struct pool *pool = wanted[turn % count];

        if (total >= pools.config->warm_sandboxes || coming >= MAX_COMING)
            return;
        if (!has_room(pool))
            continue;

        if (spare_make(pool->template, pools.settings, &error) < 0) {
            back_off(pool, pool->template->metadata->name, &error);
            continue;
        }
        pool->coming++;
        coming++;
        total++;
    }
}

static void
review(struct arena *arena)
{
    size_t count = 0;
    struct pool **wanted = gather(arena, &count);
    struct records rows = spares_stored(arena);

    allot(wanted, count, arena);

    /* While a sandbox has its id, a claim that the database has refused is still being undone. */
    for (size_t i = 0; i < rows.count; i++) {
        const SpareRecord *record = rows.items[i];

        if (spare_by_id(record->id) == NULL && sandbox_by_id(record->id) == NULL)
            review_row(record);
    }
    pools.has_reviewed = true;

    for (struct spare *spare = NULL; (spare = spare_next(spare)) != NULL;)
        review_spare(spare);
    for (struct spare *spare = NULL; (spare = spare_next(spare)) != NULL;)
        retire_if_old(spare);
    refill(wanted, count);

    /* A gateway with nothing to look after sleeps, unless others may change that. */
    if (count == 0 && rows.count == 0 && spare_next(NULL) == NULL && !store_is_shared())
        timer_stop(pools.timer);
}

void
pools_review(void)
{
    cleanup_arena struct arena arena = { 0 };

    pools.is_due = false;
    timer_start(pools.timer, REVIEW_MS);
    if (store_is_available() && !drain_has_begun())
        review(&arena);
}

static void
review_is_due(UNUSED void *context)
{
    pools_review();
}

void
pools_retry(void)
{
    cleanup_free void **all = table_values(&pools.by_template_id);

    for (size_t i = 0; i < pools.by_template_id.count; i++)
        ((struct pool *)all[i])->retry_ms = 0;
    review_soon();
}

/* Drivers differ in how they complete a short name, so only the last word of the path counts. */
static bool
may_be_same_image(const char *one, const char *other)
{
    cleanup_arena struct arena arena = { 0 };
    struct reference first, second;
    struct error ignored;

    if (one == NULL || reference_parse(&first, &arena, one, &ignored) < 0 ||
        reference_parse(&second, &arena, other, &ignored) < 0)
        return true;
    return text_equal(basename(first.repository), basename(second.repository));
}

void
pools_image_changed(const struct driver *driver, const char *name)
{
    for (struct spare *spare = NULL; (spare = spare_next(spare)) != NULL;) {
        if (spare->driver == driver && may_be_same_image(image_of(spare->placement.image), name))
            spare_discard(spare);
    }
    pools_retry();
}

struct sandbox *
pool_claim(SandboxRecord *record, const char *owner, struct arena *arena)
{
    /* All else that a driver acts on is the template's, or the gateway's. */
    if (record->provenance == NULL || !text_empty(record->snapshot) ||
        !text_empty(MAP_GET(record->metadata, annotations, ANNOTATION_MOUNTS)))
        return NULL;

    const SandboxWorkloadTemplate *template =
        template_get(record->metadata->workspace, record->provenance->name);
    for (struct spare *spare = NULL; (spare = spare_next(spare)) != NULL;) {
        if (spare->state == SPARE_READY &&
            text_equal(spare->record->template_id, template->metadata->id) &&
            text_equal(spare->record->driver, record->driver) &&
            spare_stored(spare->record->id) != NULL) {
            record->metadata->id = arena_strdup(arena, spare->record->id);
            MAP_PUT(arena, record->metadata, annotations, ANNOTATION_FROM_POOL, "true");
            review_soon();
            return spare_claim(spare, record, owner);
        }
    }
    return NULL;
}

static const char *
trouble_of(const SandboxWorkloadTemplate *template, struct arena *arena)
{
    const struct pool *pool = table_get(&pools.by_template_id, template->metadata->id);

    if (pool == NULL)
        return obstacle(template);
    if (pool->failure.code != ERROR_NONE)
        return text_escaped(arena, pool->failure.message);
    if (pool->share < workload_pool_size(template->spec))
        return arena_printf(arena, "the gateway's --warm-sandboxes leaves room for %u",
                            pool->share);
    return NULL;
}

void
pool_describe(const SandboxWorkloadTemplate *template, ObjectMeta *metadata, struct arena *arena)
{
    const char *trouble = trouble_of(template, arena);
    unsigned ready = 0;

    if (workload_pool_size(template->spec) == 0)
        return;

    for (const struct spare *spare = NULL; (spare = spare_next(spare)) != NULL;)
        ready += spare->state == SPARE_READY &&
                 text_equal(spare->record->template_id, template->metadata->id);

    MAP_PUT(arena, metadata, annotations, ANNOTATION_POOL_READY, arena_printf(arena, "%u", ready));
    if (trouble != NULL)
        MAP_PUT(arena, metadata, annotations, ANNOTATION_POOL_TROUBLE, trouble);
}

int
pools_open(const struct gateway_config *config, struct error *error)
{
    static const struct spare_events events = { spare_ready, spare_failed, review_soon };
    cleanup_arena struct arena arena = { 0 };
    uint8_t digest[SHA256_DIGEST_LENGTH];

    /* Any setting may bear on how a driver confines, so no spare outlasts a change to one. */
    const char *settings =
        arena_printf(&arena, NACRE_VERSION "\n%s",
                     text_join(&arena, config->assigned.items, config->assigned.count, "\n"));
    SHA256((const uint8_t *)settings, strlen(settings), digest);
    text_hex(pools.settings, digest, sizeof(digest));

    pools.config = config;
    pools.timer = timer_new(review_is_due, NULL);
    timer_start(pools.timer, 0);
    if (templates_load(error) < 0)
        return -1;
    return spares_load(&events, (uint32_t)config->sandbox_max_processes, error);
}
