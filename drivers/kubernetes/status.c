#include "drivers/kubernetes/status.h"

#include "base/text.h"
#include "drivers/kubernetes/objects.h"

/* The kubelet would go on trying after these, but a caller is better off being told. */
static const char *const hopeless_reasons[] = {
    "CreateContainerConfigError", "CreateContainerError", "ErrImageNeverPull", "ErrImagePull",
    "ImageInspectError",          "ImagePullBackOff",     "InvalidImageName",
};

static const json_t *
find(const json_t *pod, const char *path, const char *key, const char *value)
{
    const json_t *item;
    size_t i;

    json_array_foreach(json_at(pod, path), i, item) {
        if (text_equal(json_text_at(item, key), value))
            return item;
    }
    return NULL;
}

static const json_t *
state_of(const json_t *pod, const char *container, const char *state)
{
    return json_at(json_at(find(pod, "status.containerStatuses", "name", container), "state"),
                   state);
}

static const char *
with_detail(struct arena *arena, const char *summary, const char *detail)
{
    struct strings lines = text_split(arena, detail, '\n');

    while (lines.count > 0 && text_empty(lines.items[lines.count - 1]))
        lines.count--;
    if (lines.count == 0)
        return summary;
    return arena_printf(arena, "%s: %s", summary, lines.items[lines.count - 1]);
}

/* Never for words about the sandbox's container: a caller's image could put them there. */
static bool
blames_user_namespace(const char *message)
{
    static const char *const words[] = { "user namespace", "hostUsers", "idmap", "id-map" };

    for (size_t i = 0; i < COUNT(words); i++) {
        if (strcasestr(message, words[i]) != NULL)
            return true;
    }
    return false;
}

static const char *
container_failure(const json_t *pod, const char *name, struct arena *arena)
{
    const json_t *waiting = state_of(pod, name, "waiting"),
                 *ended = state_of(pod, name, "terminated");
    const char *reason = json_text_at(waiting, "reason"),
               *message = json_text_at(waiting, "message");

    if (ended != NULL)
        return with_detail(arena,
                           arena_printf(arena,
                                        "its pod's container %s has stopped with status %d (%s)",
                                        name, (int)json_integer_value(json_at(ended, "exitCode")),
                                        json_text_at(ended, "reason")),
                           json_text_at(ended, "message"));

    /* That is the kubelet holding itself back in a burst of pods. */
    if (strstr(message, "pull QPS exceeded") != NULL)
        return NULL;

    for (size_t i = 0; i < COUNT(hopeless_reasons); i++) {
        if (text_equal(reason, hopeless_reasons[i]))
            return arena_printf(arena, "its pod's container %s cannot start: %s: %s", name, reason,
                                message);
    }
    return NULL;
}

/* NULL if there is none. */
static const char *
failure(const json_t *pod, struct arena *arena)
{
    const json_t *disruption = find(pod, "status.conditions", "type", "DisruptionTarget");
    const char *phase = json_text_at(pod, "status.phase"),
               *reason = json_text_at(pod, "status.reason");

    if (json_at(pod, "metadata.deletionTimestamp") != NULL)
        return with_detail(arena, POD_DELETED, json_text_at(disruption, "message"));
    if (text_equal(phase, "Failed") && !text_empty(reason))
        return arena_printf(arena, "its pod has failed: %s: %s", reason,
                            json_text_at(pod, "status.message"));

    /* The sandbox cannot start without the sidecar, and the sidecar ends well when the sandbox has.
     */
    const char *sidecar = container_failure(pod, KUBE_SIDECAR, arena);
    const char *sandbox = container_failure(pod, KUBE_SANDBOX, arena);
    bool is_content =
        text_equal(json_text_at(state_of(pod, KUBE_SIDECAR, "terminated"), "reason"), "Completed");

    if (sandbox != NULL && (sidecar == NULL || is_content))
        return sandbox;
    if (sidecar != NULL)
        return blames_user_namespace(sidecar) ? with_detail(arena, POD_NO_USERS, sidecar) : sidecar;
    return text_equal(phase, "Failed") || text_equal(phase, "Succeeded") ? "its pod has ended"
                                                                         : NULL;
}

struct pod_status
pod_judge(const json_t *pod, struct arena *arena)
{
    const json_t *scheduled = find(pod, "status.conditions", "type", "PodScheduled");
    const char *cause = failure(pod, arena);

    if (cause != NULL)
        return (struct pod_status){ POD_ENDED, "Failed", cause };
    if (text_equal(json_text_at(scheduled, "reason"), "Unschedulable"))
        return (struct pod_status){ POD_UNPLACED, "Unschedulable",
                                    arena_strdup(arena, json_text_at(scheduled, "message")) };
    if (state_of(pod, KUBE_SANDBOX, "running") != NULL)
        return (struct pod_status){ POD_RUNNING, "", "" };
    return (struct pod_status){ POD_STARTING, "", "" };
}

/* They are in the order in which each first happened. */
void
pod_add_event(struct pod_status *status, const json_t *events, struct arena *arena)
{
    const json_t *last = json_array_get(events, json_array_size(events) - 1);

    if (last == NULL)
        return;

    status->reason = arena_strdup(arena, json_text_at(last, "reason"));
    status->message = arena_strdup(arena, json_text_at(last, "message"));
    if (text_equal(status->reason, "FailedCreatePodSandBox") &&
        blames_user_namespace(status->message))
        *status = (struct pod_status){ POD_ENDED, "Failed",
                                       with_detail(arena, POD_NO_USERS, status->message) };
}
