#include "drivers/kubernetes/snapshots.h"

#include "base/clock.h"
#include "base/text.h"
#include "drivers/kubernetes/arrival.h"
#include "drivers/kubernetes/objects.h"
#include "drivers/kubernetes/status.h"
#include "sidecar/layout.h"

#define CLAIMS "persistentvolumeclaims"
#define SNAPSHOT_PREFIX KUBE_NAME_PREFIX "snapshot-"
#define COPIER_PREFIX KUBE_NAME_PREFIX "copier-"

#define FIRST_CHECK_MS 100
#define LAST_CHECK_MS 1000

/* From one claim to another. */
struct copy {
    const struct driver_sandbox *sandbox; /* whose claim is one of the two */
    const char *from;
    const char *to;
    const char *id; /* of the sandbox or snapshot that is filled */
};

static const char *
joined(struct kube_client *client, const char *prefix, const char *rest)
{
    return arena_printf(&client->job->arena, "%s%s", prefix, rest);
}

/* Under another name, a sandbox's object is not taken for one. */
static json_t *
renamed(json_t *object, const char *name)
{
    json_object_set_new(json_at(object, "metadata"), "name", json_string(name));
    json_object_del(json_at(object, "metadata.labels"), KUBE_LABEL_SANDBOX);
    return object;
}

/* It needs to read and give away anyone's files, and can reach no others. */
static json_t *
copier_container(const json_t *sidecar)
{
    /* clang-format off */
    return json_pack(
        "{s:s, s:O, s:O, s:[s, s], s:s, s:[{s:s, s:s, s:b}, {s:s, s:s}],"
        " s:{s:b, s:b, s:{s:[s], s:[s, s, s, s]}}}",
        "name", KUBE_SANDBOX,
        "image", json_at(sidecar, "image"),
        "resources", json_at(sidecar, "resources"),
        "command", SIDECAR_PROGRAM, "--copy",
        "terminationMessagePolicy", "FallbackToLogsOnError",
        "volumeMounts", "name", "original", "mountPath", SIDECAR_ORIGINAL, "readOnly", true,
                        "name", "copy", "mountPath", SIDECAR_COPY,
        "securityContext", "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
                           "capabilities", "drop", "ALL",
                                           "add", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID");
    /* clang-format on */
}

static json_t *
claimed(const char *name, const char *claim)
{
    return json_pack("{s:s, s:{s:s}}", "name", name, "persistentVolumeClaim", "claimName", claim);
}

/* Unlike nodeName, this goes through the scheduler, without which a new claim may get no volume. */
static json_t *
affinity_to(const char *node)
{
    return json_pack("{s:{s:{s:[{s:[{s:s, s:s, s:[s]}]}]}}}", "nodeAffinity",
                     "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms",
                     "matchFields", "key", "metadata.name", "operator", "In", "values", node);
}

/* It is placed as the sandbox's pod would be. `node` is where that one has its volume, or "". */
static json_t *
copier_pod(struct kube_client *client, const struct copy *copy, const char *node)
{
    const struct driver *driver = &client->kubernetes->driver;
    bool has_own_users = text_equal(driver->settings->kubernetes->user_namespace, "always");
    json_t *pod = kube_pod(driver, copy->sandbox, has_own_users);
    json_t *spec = json_at(pod, "spec");
    json_t *container = copier_container(json_array_get(json_at(spec, "containers"), 0));

    json_object_set_new(spec, "containers", must_allocate(json_pack("[o]", container)));
    json_object_set_new(
        spec, "volumes",
        json_pack("[o, o]", claimed("original", copy->from), claimed("copy", copy->to)));
    if (!text_empty(node))
        json_object_set_new(spec, "affinity", affinity_to(node));
    return renamed(pod, joined(client, COPIER_PREFIX, copy->id));
}

/* Returns 1 if the copier has succeeded, 0 if it is worth waiting on, or -1. */
static int
look(struct kube_client *client, const char *path, int64_t waited_ms, struct error *error)
{
    cleanup_arena struct arena arena = { 0 };
    json_auto_t *pod = kube_get(client, path, error);

    if (pod == NULL)
        return -1;

    const json_t *container = json_array_get(json_at(pod, "status.containerStatuses"), 0);
    const json_t *code = json_at(container, "state.terminated.exitCode");
    if (code != NULL && json_integer_value(code) == 0)
        return 1;

    struct pod_status status = pod_judge(pod, &arena);
    if (status.stage == POD_ENDED && strstr(status.message, strerrordesc_np(ENOSPC)) != NULL)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED, "%s", status.message);
    if (status.stage == POD_ENDED)
        return error_set(error, ERROR_ABORTED, "%s", status.message);
    if (status.stage != POD_RUNNING && waited_ms > KUBE_MAX_CLAIM_MS)
        return error_set(error, ERROR_ABORTED, "its pod does not start: %s",
                         text_empty(status.message) ? "see `kubectl get events`" : status.message);
    return 0;
}

static int
await_copier(struct kube_client *client, const char *id, struct error *error)
{
    const char *path = joined(client, "pods/" COPIER_PREFIX, id);
    int64_t began_ms = clock_steady_ms();
    int outcome;

    for (int64_t waited_ms = 0; (outcome = look(client, path, waited_ms, error)) == 0;) {
        if (kube_pause(client, MIN(FIRST_CHECK_MS + waited_ms / 20, LAST_CHECK_MS), error) < 0)
            return -1;
        waited_ms = clock_steady_ms() - began_ms;
    }
    return outcome < 0 ? error_wrap(error, "the copier has failed") : 0;
}

int
snapshots_end_copier(struct kube_client *client, const char *id, struct error *error)
{
    return kube_delete(client, joined(client, "pods/" COPIER_PREFIX, id), error);
}

static int
run_copier(struct kube_client *client, const struct copy *copy, struct error *error)
{
    const char *path = joined(client, "pods/" KUBE_NAME_PREFIX, copy->sandbox->id);
    json_auto_t *pod = kube_get(client, path, error);
    struct error ignored;

    if (pod == NULL && error->code != ERROR_NOT_FOUND)
        return -1;

    json_t *copier = copier_pod(client, copy, json_text_at(pod, "spec.nodeName"));
    if (kube_create(client, "pods", copier, error) == 0 &&
        await_copier(client, copy->id, error) == 0)
        return snapshots_end_copier(client, copy->id, error);

    (void)snapshots_end_copier(client, copy->id, &ignored);
    return -1;
}

/* NULL with NOT_FOUND for one that is going. */
static json_t *
find_claim(struct kube_client *client, const char *name, struct error *error)
{
    json_auto_t *claim = kube_get(client, joined(client, CLAIMS "/", name), error);

    if (claim != NULL && json_at(claim, "metadata.deletionTimestamp") == NULL)
        return take_pointer(&claim);
    if (claim != NULL || error->code == ERROR_NOT_FOUND)
        error_set(error, ERROR_NOT_FOUND, "the volume claim %s was deleted", name);
    return NULL;
}

/* As large as the original, whatever the gateway's setting is by now. */
static json_t *
claim_like(const json_t *original, struct kube_client *client, const struct driver_sandbox *sandbox)
{
    json_t *claim = kube_claim(client->kubernetes->driver.settings, sandbox);

    json_object_set(json_at(claim, "spec"), "resources", json_at(original, "spec.resources"));
    return claim;
}

int
snapshots_take(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
               const struct driver_snapshot *snapshot, struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);
    const struct copy copy = { sandbox, joined(&client, KUBE_NAME_PREFIX, sandbox->id),
                               joined(&client, SNAPSHOT_PREFIX, snapshot->id), snapshot->id };
    json_auto_t *original = find_claim(&client, copy.from, error);

    if (original == NULL ||
        kube_create(&client, CLAIMS, renamed(claim_like(original, &client, sandbox), copy.to),
                    error) < 0)
        return -1;
    return run_copier(&client, &copy, error);
}

int
snapshots_restore(struct kube_client *client, const struct driver_sandbox *sandbox,
                  struct error *error)
{
    const struct copy copy = { sandbox, joined(client, SNAPSHOT_PREFIX, sandbox->snapshot),
                               joined(client, KUBE_NAME_PREFIX, sandbox->id), sandbox->id };
    json_auto_t *original = find_claim(client, copy.from, error);
    struct error ignored;

    /* The gateway keeps a snapshot until the sandbox has its files, so this is a second try. */
    if (original == NULL && error->code == ERROR_NOT_FOUND) {
        json_auto_t *own = find_claim(client, copy.to, &ignored);

        return own != NULL ? 0 : -1;
    }

    if (original == NULL ||
        kube_create(client, CLAIMS, claim_like(original, client, sandbox), error) < 0)
        return -1;
    return run_copier(client, &copy, error);
}

int
snapshots_delete(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);

    if (snapshots_end_copier(&client, id, error) < 0)
        return -1;
    return kube_delete(&client, joined(&client, CLAIMS "/" SNAPSHOT_PREFIX, id), error);
}

int
snapshots_list(struct driver *driver, struct driver_job *job, struct strings *ids,
               struct error *error)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);

    return kube_list_named(&client, CLAIMS, SNAPSHOT_PREFIX, ids, &job->arena, error) == NULL ? -1
                                                                                              : 0;
}
