#include "drivers/kubernetes/pods.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/engine/image.h"
#include "drivers/kubernetes/arrival.h"
#include "drivers/kubernetes/objects.h"
#include "drivers/kubernetes/snapshots.h"
#include "drivers/kubernetes/status.h"

#define CLAIMS "persistentvolumeclaims"

/* The watch tells of a pod's end, but not of a claim's. */
#define FIRST_CHECK_MS 20
#define LAST_CHECK_MS 1000

static const char *
path_of(struct kube_client *client, const char *kind, const char *id)
{
    return arena_printf(&client->job->arena, "%s/" KUBE_NAME_PREFIX "%s", kind, id);
}

static bool
user_namespace_is(const struct kubernetes *kubernetes, const char *choice)
{
    return text_equal(kubernetes->driver.settings->kubernetes->user_namespace, choice);
}

static bool
wants_own_users(const struct kubernetes *kubernetes)
{
    return !user_namespace_is(kubernetes, "never") && !kubernetes->lacks_user_namespaces;
}

/* An API server that has the feature turned off drops the field, and says nothing. */
static int
check_users_kept(const struct kube_client *client, struct error *error)
{
    json_auto_t *pod = kube_answer(client, error);

    if (json_is_false(json_at(pod, "spec.hostUsers")))
        return 0;
    return error_set(error, ERROR_FAILED_PRECONDITION,
                     "the cluster ignores a pod's hostUsers; turn on its UserNamespacesSupport, or "
                     "see --pod-user-namespace");
}

/* The dry run meets the namespace's quota and security rules while the caller is still there. */
int
pods_admit(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
           struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);

    if (sandbox->disk_bytes > 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the kubernetes driver has no disk limit for one sandbox: the gateway's "
                         "--pod-volume-size is for all; ask for none");
    if (engine_image_check_name(&job->arena, driver_image_name(driver->settings, sandbox), error) <
        0)
        return -1;

    json_t *pod = kube_pod(driver, sandbox, wants_own_users(client.kubernetes));
    if (kube_create(&client, "pods?dryRun=All", pod, error) == 0)
        return user_namespace_is(client.kubernetes, "always") ? check_users_kept(&client, error)
                                                              : 0;
    if (error->code == ERROR_NOT_FOUND)
        error->code = ERROR_FAILED_PRECONDITION;
    return -1;
}

int
pods_create(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
            struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);

    if (sandbox->snapshot != NULL)
        return snapshots_restore(&client, sandbox, error);
    return kube_create(&client, CLAIMS, kube_claim(driver->settings, sandbox), error);
}

/* Returns when the object is gone, which for a pod is when its processes have ended. */
static int
remove_object(struct kube_client *client, struct berth *berth, const char *path,
              struct error *error)
{
    int64_t deadline_ms = clock_steady_ms() + KUBE_MAX_REMOVAL_MS;

    if (kube_delete(client, path, error) < 0)
        return -1;

    for (int pause_ms = FIRST_CHECK_MS;; pause_ms = MIN(2 * pause_ms, LAST_CHECK_MS)) {
        json_auto_t *object = kube_get(client, path, error);

        if (object == NULL)
            return error->code == ERROR_NOT_FOUND ? 0 : -1;
        if (clock_steady_ms() > deadline_ms)
            return error_set(error, ERROR_UNAVAILABLE,
                             "the cluster has not yet removed %s; its node may be down", path);
        (void)berth_wait(berth, pause_ms, &client->job->cancelled);
    }
}

static int
remove_pod(struct kube_client *client, struct berth *berth, const char *id, struct error *error)
{
    if (remove_object(client, berth, path_of(client, "pods", id), error) < 0)
        return -1;

    SSL *stale = berth_take(berth);
    tls_close(&stale);
    return kube_delete(client, path_of(client, "secrets", id), error);
}

static int
check_claim(struct kube_client *client, const char *id, struct error *error)
{
    json_auto_t *claim = kube_get(client, path_of(client, CLAIMS, id), error);

    if (claim == NULL && error->code != ERROR_NOT_FOUND)
        return -1;
    if (claim == NULL || json_at(claim, "metadata.deletionTimestamp") != NULL)
        return error_set(error, ERROR_NOT_FOUND,
                         "its volume claim was deleted, and its files with it; delete the sandbox");
    return 0;
}

static int
make_pod(struct kube_client *client, const struct driver_sandbox *sandbox, bool has_own_users,
         struct error *error)
{
    struct kubernetes *kubernetes = client->kubernetes;
    struct driver *driver = &kubernetes->driver;
    cleanup_arena struct arena arena = { .secret = true };
    struct link_identity identity;

    if (check_claim(client, sandbox->id, error) < 0 ||
        link_issue(&identity, &arena, &kubernetes->link_authority, sandbox->id, error) < 0 ||
        kube_create(client, "secrets", kube_secret(driver->settings, sandbox, &identity), error) <
            0)
        return -1;
    return kube_create(client, "pods", kube_pod(driver, sandbox, has_own_users), error);
}

/* A pod that is given up on is removed, or it might yet start with nobody waiting for it. */
static int
run_pod(struct kube_client *client, struct berth *berth, const struct driver_sandbox *sandbox,
        struct driver_link *link, struct error *error)
{
    struct kubernetes *kubernetes = client->kubernetes;
    struct error ignored;

    for (bool has_own_users = wants_own_users(kubernetes);; has_own_users = false) {
        if (make_pod(client, sandbox, has_own_users, error) < 0)
            return -1;
        if (arrival_await(client, berth, sandbox->id, link, error) == 0)
            return 0;

        if (error->code != ERROR_ABORTED || remove_pod(client, berth, sandbox->id, &ignored) < 0 ||
            !has_own_users || !user_namespace_is(kubernetes, "auto") ||
            text_after(error->message, POD_NO_USERS) == NULL)
            return -1;
        if (!atomic_exchange(&kubernetes->lacks_user_namespaces, true))
            log_warn("pods will have no user namespace: sandbox %s: %s", sandbox->name,
                     error->message);
    }
}

int
pods_start(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
           struct driver_link *link, struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);
    cleanup_berth struct berth *berth = berth_enter(&client.kubernetes->berths, sandbox->id);

    if (arrival_await(&client, berth, sandbox->id, link, error) == 0)
        return 0;
    if (error->code != ERROR_ABORTED || remove_pod(&client, berth, sandbox->id, error) < 0)
        return -1;
    return run_pod(&client, berth, sandbox, link, error);
}

int
pods_join(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
          struct driver_link *link, struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);
    cleanup_berth struct berth *berth = berth_enter(&client.kubernetes->berths, sandbox->id);

    return arrival_await(&client, berth, sandbox->id, link, error);
}

int
pods_stop(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);
    cleanup_berth struct berth *berth = berth_enter(&client.kubernetes->berths, id);

    return remove_pod(&client, berth, id, error);
}

int
pods_delete(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);
    cleanup_berth struct berth *berth = berth_enter(&client.kubernetes->berths, id);

    /* The claim goes last, so that until all else is gone there is a trace to list. */
    if (snapshots_end_copier(&client, id, error) < 0 || remove_pod(&client, berth, id, error) < 0)
        return -1;
    return remove_object(&client, berth, path_of(&client, CLAIMS, id), error);
}

/* A pod keeps its claim from going, so the claims are all of them. */
int
pods_list(struct driver *driver, struct driver_job *job, struct strings *ids, struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);

    return kube_list_ids(&client, CLAIMS, ids, &job->arena, error) == NULL ? -1 : 0;
}
