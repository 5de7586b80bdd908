#include "drivers/kubernetes/watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/engine/lines.h"
#include "drivers/kubernetes/api.h"
#include "drivers/kubernetes/objects.h"

#define FIRST_RETRY_MS 50
#define MAX_RETRY_MS 2000

/* The server ends a watch after this long, so a longer silence means that it is gone. */
#define WATCH_SECONDS 120
#define SILENCE_MS ((WATCH_SECONDS + 15) * 1000L)

struct kube_watch {
    struct kube_client client;
    struct driver_job job; /* cancelled to stop the thread */
    pthread_t thread;

    char *version; /* of the last news; NULL if the pods have to be listed */
    struct buffer text;
    bool is_away;
};

static void
set_version(struct kube_watch *watch, const char *version)
{
    free(watch->version);
    watch->version = text_empty(version) ? NULL : xstrdup(version);
}

static void
announce(struct kube_watch *watch, const char *id)
{
    struct kubernetes *kubernetes = watch->client.kubernetes;
    const struct driver_settings *settings = kubernetes->driver.settings;

    if (id != NULL)
        berths_stir(&kubernetes->berths, id);
    settings->changed(settings->context, id);
}

static void
accepted(void *context)
{
    struct kube_watch *watch = context;

    if (!watch->is_away)
        return;

    watch->is_away = false;
    log_info("the cluster answers again");
    announce(watch, NULL);
}

static int
hear(struct kube_watch *watch, const char *line, struct error *error)
{
    json_auto_t *event =
        json_parse((struct slice){ (uint8_t *)line, strlen(line) }, "the cluster's event", error);
    const json_t *object = json_at(event, "object");

    if (event == NULL)
        return -1;
    if (text_equal(json_text_at(event, "type"), "ERROR"))
        return error_set(error,
                         json_integer_value(json_at(object, "code")) == 410 ? ERROR_OUT_OF_RANGE
                                                                            : ERROR_UNAVAILABLE,
                         "%s", json_text_at(object, "message"));

    set_version(watch, json_text_at(object, "metadata.resourceVersion"));
    if (kube_sandbox_of(object) != NULL)
        announce(watch, kube_sandbox_of(object));
    return 0;
}

static int
receive(void *context, struct slice piece, struct error *error)
{
    struct kube_watch *watch = context;

    if (!buffer_append_capped(&watch->text, piece.data, piece.size, KUBE_MAX_EVENT))
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "an event of the cluster's is over the limit of %zu bytes",
                         KUBE_MAX_EVENT);

    for (const char *line; (line = lines_take(&watch->text)) != NULL;) {
        if (hear(watch, line, error) < 0)
            return -1;
    }
    return 0;
}

/* A pod that went unseen has taken its link with it, which is how the gateway knows. */
static int
catch_up(struct kube_watch *watch, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    struct strings ids = { 0 };
    const char *version = kube_list_ids(&watch->client, "pods", &ids, &arena, error);

    if (version == NULL)
        return -1;
    for (size_t i = 0; i < ids.count; i++)
        announce(watch, ids.items[i]);

    set_version(watch, version);
    if (watch->version == NULL)
        return error_set(error, ERROR_INTERNAL, "the cluster's list of pods has no version");
    return 0;
}

static int
follow(struct kube_watch *watch, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const struct http_request request = {
        .receive = receive, .accepted = accepted, .context = watch, .silence_ms = SILENCE_MS
    };

    if (watch->version == NULL && catch_up(watch, error) < 0)
        return -1;

    const char *path = arena_printf(
        &arena, "%s&watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s",
        kube_ours(&watch->client, "pods", &arena), WATCH_SECONDS,
        http_escape(&arena, watch->version));
    int result = kube_send(&watch->client, path, &request, error);

    buffer_free(&watch->text);
    return result;
}

/* After 410 Gone the version is too old. After any other fault it may be another database's. */
static void
recover(struct kube_watch *watch, const struct error *error)
{
    set_version(watch, NULL);
    if (error->code == ERROR_OUT_OF_RANGE || error->code == ERROR_CANCELLED)
        return;

    if (!watch->is_away)
        log_warn("cannot watch pods: %s", error->message);
    watch->is_away = true;
}

static void *
watch_main(void *context)
{
    struct kube_watch *watch = context;
    int retry_ms = FIRST_RETRY_MS;
    struct error error;

    do {
        int64_t began_ms = clock_steady_ms();

        if (follow(watch, &error) < 0)
            recover(watch, &error);

        bool lasted = clock_steady_ms() - began_ms > MAX_RETRY_MS;
        retry_ms = lasted ? FIRST_RETRY_MS : MIN(2 * retry_ms, MAX_RETRY_MS);
    } while (kube_pause(&watch->client, retry_ms, &error) == 0);
    return NULL;
}

int
kube_watch_start(struct kubernetes *kubernetes, struct error *error)
{
    cleanup_free struct kube_watch *watch = xcalloc(1, sizeof(*watch));

    watch->client = kube_open(&kubernetes->driver, &watch->job);
    errno = pthread_create(&watch->thread, NULL, watch_main, watch);
    if (errno != 0) {
        error_errno(error, "cannot watch the cluster");
        kube_close(&watch->client);
        return -1;
    }
    kubernetes->watch = take_pointer(&watch);
    return 0;
}

void
kube_watch_stop(struct kubernetes *kubernetes)
{
    cleanup_free struct kube_watch *watch = take_pointer(&kubernetes->watch);

    if (watch == NULL)
        return;

    watch->job.cancelled = true;
    http_interrupt(watch->client.http);
    pthread_join(watch->thread, NULL);
    kube_close(&watch->client);
    free(watch->version);
}
