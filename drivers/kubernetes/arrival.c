#include "drivers/kubernetes/arrival.h"

#include "base/clock.h"
#include "base/text.h"
#include "drivers/kubernetes/objects.h"
#include "drivers/kubernetes/status.h"

/* Pulls and mounts show only in events, which are read when a pod has been quiet for this long. */
#define QUIET_MS 1000
#define SLOW_MS 15000

struct wait {
    struct kube_client *client;
    const char *id;

    enum pod_stage stage;
    int64_t since_ms; /* when it reached that stage */
    char told[512];   /* the last progress */
};

/* Returns 1, or 0 if no connection is there, or -1. */
static int
take_link(struct berth *berth, struct driver_link *link, struct error *error)
{
    SSL *connection = berth_take(berth);

    if (connection == NULL)
        return 0;

    const struct bridge_wire wire = tls_wire(connection);
    *link = (struct driver_link){ .fd = bridge_attach(&wire, error) };
    return link->fd < 0 ? -1 : 1;
}

static void
read_events(struct wait *wait, const json_t *pod, bool of_claim, struct pod_status *status,
            struct arena *arena)
{
    const char *subject = of_claim ? "kind=PersistentVolumeClaim,involvedObject.name" : "uid";
    const char *selector =
        arena_printf(arena, "involvedObject.%s=%s", subject,
                     json_text_at(pod, of_claim ? "metadata.name" : "metadata.uid"));
    const char *path = arena_printf(arena, "events?fieldSelector=%s", http_escape(arena, selector));
    struct error ignored;
    json_auto_t *list = kube_get(wait->client, path, &ignored);

    pod_add_event(status, json_at(list, "items"), arena);
}

static void
tell_progress(struct wait *wait, const struct pod_status *status)
{
    struct driver_job *job = wait->client->job;
    char words[sizeof(wait->told)];

    (void)snprintf(words, sizeof(words), "%s: %s", status->reason, status->message);
    if (text_empty(status->reason) || text_equal(words, wait->told))
        return;

    job->progress(job, status->reason, status->message);
    memcpy(wait->told, words, sizeof(words));
}

static int
check_time(const struct wait *wait, const struct pod_status *status, bool lacks_volume,
           struct error *error)
{
    const struct kubernetes *kubernetes = wait->client->kubernetes;
    int64_t schedule_ms = (int64_t)kubernetes->driver.settings->kubernetes->schedule_seconds * 1000;
    int64_t waited_ms = clock_steady_ms() - wait->since_ms;

    if (lacks_volume && waited_ms > KUBE_MAX_CLAIM_MS)
        return error_set(error, ERROR_ABORTED,
                         "the cluster gives it no volume; see --pod-storage-class: %s", wait->told);
    if (!lacks_volume && status->stage == POD_UNPLACED && waited_ms > schedule_ms)
        return error_set(error, ERROR_ABORTED, "its pod is unschedulable: %s", status->message);
    if (status->stage == POD_STARTING && waited_ms > KUBE_MAX_START_MS)
        return error_set(error, ERROR_ABORTED, "its pod does not start: %s", wait->told);
    if (status->stage == POD_RUNNING && waited_ms > KUBE_MAX_DIAL_MS)
        return error_set(error, ERROR_UNAVAILABLE,
                         "its pod has not dialled this gateway at %s; see --link-host, and kubectl "
                         "logs -n %s -c " KUBE_SIDECAR " " KUBE_NAME_PREFIX "%s",
                         kubernetes->driver.link_address, kubernetes->namespace, wait->id);
    return 0;
}

/* A pod may well run while the API server does not. */
static int
bear_absence(const struct wait *wait, struct error *error)
{
    if (error->code == ERROR_NOT_FOUND)
        return error_set(error, ERROR_ABORTED, POD_DELETED);
    if (error->code == ERROR_CANCELLED || clock_steady_ms() - wait->since_ms > KUBE_MAX_DIAL_MS)
        return -1;
    return 0;
}

/* Fails unless it is worth waiting on. */
static int
look(struct wait *wait, bool is_quiet, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    const char *path = arena_printf(&arena, "pods/" KUBE_NAME_PREFIX "%s", wait->id);
    json_auto_t *pod = kube_get(wait->client, path, error);

    if (pod == NULL)
        return bear_absence(wait, error);

    struct pod_status status = pod_judge(pod, &arena);
    bool lacks_volume =
        status.stage == POD_UNPLACED && strcasestr(status.message, "VolumeClaim") != NULL;
    if (status.stage != wait->stage)
        wait->since_ms = clock_steady_ms();
    wait->stage = status.stage;

    if (is_quiet && (lacks_volume || status.stage == POD_STARTING))
        read_events(wait, pod, lacks_volume, &status, &arena);
    if (status.stage == POD_ENDED)
        return error_set(error, ERROR_ABORTED, "%s", status.message);

    /* Progress ends a caller's wait, so the steps of an ordinary start are none. */
    if (is_quiet &&
        (text_equal(status.reason, "Pulling") || (status.stage == POD_UNPLACED && !lacks_volume) ||
         clock_steady_ms() - wait->since_ms > SLOW_MS))
        tell_progress(wait, &status);
    return check_time(wait, &status, lacks_volume, error);
}

int
arrival_await(struct kube_client *client, struct berth *berth, const char *id,
              struct driver_link *link, struct error *error)
{
    struct wait wait = { client, id, .stage = POD_STARTING, .since_ms = clock_steady_ms() };
    bool is_quiet = false;
    int taken;

    while ((taken = take_link(berth, link, error)) == 0) {
        if (client->job->cancelled)
            return error_set(error, ERROR_CANCELLED, "cancelled");
        if (look(&wait, is_quiet, error) < 0)
            return -1;
        is_quiet = !berth_wait(berth, QUIET_MS, &client->job->cancelled);
    }
    return taken < 0 ? -1 : 0;
}
