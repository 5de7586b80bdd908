#include "drivers/engine/events.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/engine/api.h"

#define FIRST_RETRY_MS 100

/* An engine that keeps no events ends each stream at once, and is asked less and less often. */
#define LASTING_STREAM_MS 1000
#define EVENTLESS_RETRY_MS 60000

struct engine_watch {
    struct engine *engine;
    pthread_t thread;
    struct engine_client client;
    int stop_fd;

    bool away;
    int64_t opened_ms; /* 0 if the last try got no stream */
};

static void
on_opened(void *context)
{
    struct engine_watch *watch = context;
    const struct driver_settings *settings = watch->engine->driver.settings;

    watch->opened_ms = clock_steady_ms();
    if (!watch->away)
        return;

    watch->away = false;
    log_info("%s answers again", watch->engine->kind->title);
    settings->changed(settings->context, NULL);
}

static void
on_event(void *context, const json_t *event)
{
    static const char *const changes[] = { "start", "die", "died", "destroy", "remove" };
    const struct engine_watch *watch = context;
    const struct driver_settings *settings = watch->engine->driver.settings;
    const json_t *labels = json_at(event, "Actor.Attributes");
    const char *gateway = json_string_value(json_object_get(labels, ENGINE_LABEL_GATEWAY));
    const char *id = json_string_value(json_object_get(labels, ENGINE_LABEL_SANDBOX));

    if (id == NULL || gateway == NULL || !text_equal(gateway, settings->gateway_id))
        return;

    for (size_t i = 0; i < COUNT(changes); i++) {
        if (text_equal(json_text_at(event, "Action"), changes[i]))
            settings->changed(settings->context, id);
    }
}

/* Returns when the engine has gone or the watch is stopped, with the reason. */
static void
follow(struct engine_watch *watch, struct error *error)
{
    struct engine_client *client = &watch->client;
    const char *gateway_id = watch->engine->driver.settings->gateway_id;
    struct driver_job job = { 0 };

    watch->opened_ms = 0;
    if (api_open(client, watch->engine, &job, error) == 0) {
        const struct api_stream events = {
            .path = arena_printf(&job.arena, "/events?filters=%s",
                                 api_label_filter(client, ENGINE_LABEL_GATEWAY, gateway_id)),
            .endless = true,
            .opened = on_opened,
            .message = on_event,
            .context = watch,
        };

        if (api_stream(client, &events, error) == 0)
            error_set(error, ERROR_UNAVAILABLE, "%s has stopped", watch->engine->kind->title);
    }
    arena_free(&job.arena);
}

static int
next_retry(const struct engine_watch *watch, int last_ms)
{
    if (watch->opened_ms == 0)
        return MIN(2 * last_ms, EVENTS_MAX_RETRY_MS);
    if (clock_steady_ms() - watch->opened_ms < LASTING_STREAM_MS)
        return MIN(2 * last_ms, EVENTLESS_RETRY_MS);
    return FIRST_RETRY_MS;
}

static void *
watch_main(void *context)
{
    struct engine_watch *watch = context;
    struct pollfd stop = { .fd = watch->stop_fd, .events = POLLIN };
    int retry_ms = FIRST_RETRY_MS;
    struct error error;

    do {
        follow(watch, &error);
        if (!watch->away && error.code != ERROR_CANCELLED)
            log_warn("%s", error.message);

        /* It may come back as another version, or somewhere else. */
        api_forget(watch->engine);
        watch->away = true;
        retry_ms = next_retry(watch, retry_ms);
    } while (poll(&stop, 1, retry_ms) <= 0);
    return NULL;
}

static void
free_watch(struct engine_watch *watch)
{
    close_fd(&watch->stop_fd);
    api_close(&watch->client);
    free(watch);
}

struct engine_watch *
events_watch(struct engine *engine, struct error *error)
{
    struct engine_watch *watch = xcalloc(1, sizeof(*watch));

    watch->engine = engine;
    watch->client.is_watch = true;
    watch->client.http = http_open();
    watch->stop_fd = eventfd(0, EFD_CLOEXEC);

    if (watch->stop_fd >= 0)
        errno = pthread_create(&watch->thread, NULL, watch_main, watch);
    if (errno == 0)
        return watch;

    error_errno(error, "cannot watch %s", engine->kind->title);
    free_watch(watch);
    return NULL;
}

void
events_reconnect(struct engine_watch *watch)
{
    http_interrupt(watch->client.http);
}

void
events_stop(struct engine_watch *watch)
{
    (void)eventfd_write(watch->stop_fd, 1);
    http_interrupt(watch->client.http);
    pthread_join(watch->thread, NULL);
    free_watch(watch);
}
