#include "drivers/kubernetes/probe.h"

#include "base/text.h"
#include "drivers/kubernetes/api.h"

#define REVIEWS "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

static const struct {
    const char *resource;
    const char *verbs;
} rights[] = {
    { "pods", "create get list watch delete" },
    { "persistentvolumeclaims", "create get list delete" },
    { "secrets", "create delete" },
    { "events", "list" },
};

/* Only a clear refusal counts. */
static bool
is_denied(struct kube_client *client, const char *resource, const char *verb)
{
    json_auto_t *review =
        json_pack("{s:{s:{s:s, s:s, s:s}}}", "spec", "resourceAttributes", "namespace",
                  client->kubernetes->namespace, "resource", resource, "verb", verb);
    struct error ignored;

    if (kube_create(client, REVIEWS, take_pointer(&review), &ignored) < 0)
        return false;
    review = kube_answer(client, &ignored);
    return json_is_false(json_at(review, "status.allowed"));
}

static struct driver_check
check_rights(struct kube_client *client)
{
    struct arena *arena = &client->job->arena;
    const char *namespace = client->kubernetes->namespace;
    struct strings missing = { 0 };

    for (size_t i = 0; i < COUNT(rights); i++) {
        struct strings verbs = text_split(arena, rights[i].verbs, ' ');

        for (size_t j = 0; j < verbs.count; j++) {
            if (is_denied(client, rights[i].resource, verbs.items[j]))
                strings_add(&missing, arena,
                            arena_printf(arena, "%s %s", verbs.items[j], rights[i].resource));
        }
    }

    if (missing.count == 0)
        return (struct driver_check){ "rights", CHECK_PASSED,
                                      arena_printf(arena, "in the namespace %s", namespace), NULL };
    return (struct driver_check){
        "rights", CHECK_FAILED,
        arena_printf(arena, "in the namespace %s the gateway may not %s", namespace,
                     text_join(arena, missing.items, missing.count, ", ")),
        "grant them with a Role and a RoleBinding"
    };
}

void
kube_probe(struct driver *driver, struct driver_job *job, struct driver_capabilities *found)
{
    cleanup_kube struct kube_client client = kube_open(driver, job);
    struct error error;
    json_auto_t *version = kube_get(&client, "/version", &error);

    *found = (struct driver_capabilities){
        .version = arena_strdup(&job->arena, json_text_at(version, "gitVersion")),
        .cpu_limit = true,
        .memory_limit = true,
        .gpus = true,
    };
    if (version == NULL) {
        found->checks[found->n_checks++] =
            (struct driver_check){ "cluster", CHECK_FAILED,
                                   arena_strdup(&job->arena, error.message), "see --kubeconfig" };
        return;
    }

    const char *where = arena_printf(&job->arena, "Kubernetes %s at %s", found->version,
                                     client.kubernetes->login.config.server);
    found->checks[found->n_checks++] =
        (struct driver_check){ "cluster", CHECK_PASSED, where, NULL };
    found->checks[found->n_checks++] = check_rights(&client);

    if (client.kubernetes->lacks_user_namespaces)
        found->checks[found->n_checks++] =
            (struct driver_check){ "user namespaces", CHECK_WARNING,
                                   "a node could not give a pod users of its own",
                                   "use containerd 2 or CRI-O, on Linux 6.3 or later" };
}
