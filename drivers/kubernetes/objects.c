#include "drivers/kubernetes/objects.h"

#include <inttypes.h>

#include "base/host.h"
#include "base/number.h"
#include "base/random.h"
#include "base/text.h"
#include "config/kubernetes.h"
#include "sidecar/layout.h"

#define DEFAULT_SUPERVISOR_IMAGE "localhost/nacre-supervisor:" NACRE_VERSION
#define GPU_RESOURCE "nvidia.com/gpu"

/* Both containers end at once on SIGTERM. With 0 the pod would be gone before they had. */
#define GRACE_SECONDS 1

struct volume_mount {
    const char *volume;
    const char *part; /* or NULL for all of it */
    const char *path;
};

static const struct volume_mount sidecar_mounts[] = {
    { "identity", NULL, SIDECAR_IDENTITY },
    { "share", NULL, SIDECAR_SHARE },
    { 0 },
};

/* The supervisor has given them all up before a command runs: see its main.c and pod.h. */
static const char *const sandbox_capabilities[] = {
    "CHOWN",  "DAC_OVERRIDE", "FOWNER", "NET_ADMIN", "NET_BIND_SERVICE", "SETFCAP",
    "SETGID", "SETPCAP",      "SETUID", "SYS_ADMIN", "SYS_PTRACE",
};

static const char *const pull_policies[] = {
    [PULL_IF_MISSING] = "IfNotPresent",
    [PULL_ALWAYS] = "Always",
    [PULL_NEVER] = "Never",
};

/* NULL if one is not KEY=VALUE. */
static json_t *
node_selector(const struct strings *pairs)
{
    json_auto_t *selector = json_object();

    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i], *equals = strchr(pair, '=');

        if (equals == NULL || equals == pair ||
            json_object_setn_new(selector, pair, (size_t)(equals - pair), json_string(equals + 1)) <
                0)
            return NULL;
    }
    return take_pointer(&selector);
}

/* KEY[=VALUE][:EFFECT], as `kubectl taint` writes a taint. NULL if the key is missing. */
static json_t *
toleration(const char *text)
{
    cleanup_free char *copy = xstrdup(text);
    char *effect = copy, *value = strsep(&effect, ":"), *key = strsep(&value, "=");

    if (text_empty(key))
        return NULL;
    return json_pack("{s:s, s:s, s:s*, s:s*}", "key", key, "operator",
                     value != NULL ? "Equal" : "Exists", "value", value, "effect", effect);
}

static json_t *
reference(const char *name)
{
    return json_pack("{s:s}", "name", name);
}

/* NULL if any item is. */
static json_t *
list_of(const char *const *texts, size_t count, json_t *(*make)(const char *))
{
    json_auto_t *list = json_array();

    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(list, make(texts[i])) < 0)
            return NULL;
    }
    return take_pointer(&list);
}

static json_t *
metadata(const struct driver_settings *settings, const struct driver_sandbox *sandbox)
{
    return json_pack("{s:s+, s:{s:s, s:s}, s:{s:s}}", "name", KUBE_NAME_PREFIX, sandbox->id,
                     "labels", KUBE_LABEL_GATEWAY, settings->gateway_id, KUBE_LABEL_SANDBOX,
                     sandbox->id, "annotations", "nacre.name", sandbox->name);
}

json_t *
kube_claim(const struct driver_settings *settings, const struct driver_sandbox *sandbox)
{
    const struct kubernetes_config *config = settings->kubernetes;

    return json_pack("{s:o, s:{s:[s], s:s*, s:{s:{s:s}}}}", "metadata", metadata(settings, sandbox),
                     "spec", "accessModes", "ReadWriteOnce", "storageClassName",
                     config->storage_class, "resources", "requests", "storage",
                     config->volume_size);
}

json_t *
kube_secret(const struct driver_settings *settings, const struct driver_sandbox *sandbox,
            const struct link_identity *identity)
{
    return json_pack("{s:o, s:b, s:{s:s, s:s, s:s}}", "metadata", metadata(settings, sandbox),
                     "immutable", true, "stringData", SIDECAR_AUTHORITY, identity->authority,
                     SIDECAR_CERTIFICATE, identity->certificate, SIDECAR_KEY, identity->key);
}

static void
put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, must_allocate(value));
}

static json_t *
container(const char *name, const char *image, const struct volume_mount *mounts,
          json_t *capabilities)
{
    json_t *made = json_pack("{s:s, s:s, s:s, s:[]}", "name", name, "image", image,
                             "terminationMessagePolicy", "FallbackToLogsOnError", "volumeMounts");

    for (const struct volume_mount *mount = mounts; mount->volume != NULL; mount++)
        json_array_append_new(json_at(made, "volumeMounts"),
                              json_pack("{s:s, s:s*, s:s}", "name", mount->volume, "subPath",
                                        mount->part, "mountPath", mount->path));

    put(made, "securityContext",
        json_pack("{s:b, s:{s:[s], s:o}}", "privileged", false, "capabilities", "drop", "ALL",
                  "add", capabilities));
    return made;
}

/*
 * The kubelet starts containers in order, and waits for each one's postStart hook. So the hook can
 * do an init container's job, without the second that the kubelet takes to notice such a one's end.
 */
static json_t *
sidecar_container(const struct driver *driver)
{
    const struct kubernetes_config *config = driver->settings->kubernetes;
    const char *image = config->supervisor_image;
    json_t *made = container(KUBE_SIDECAR, image != NULL ? image : DEFAULT_SUPERVISOR_IMAGE,
                             sidecar_mounts, json_array());
    json_t *command = json_pack("[s, s+]", SIDECAR_PROGRAM, "--gateway=", driver->link_address);

    for (size_t i = 0; i < config->link_addresses.count; i++)
        json_array_append_new(command,
                              json_sprintf("--gateway=%s", config->link_addresses.items[i]));

    put(made, "command", command);
    put(made, "lifecycle",
        json_pack("{s:{s:{s:[s, s]}}}", "postStart", "exec", "command", SIDECAR_PROGRAM,
                  "--install"));
    put(made, "resources", json_pack("{s:{s:s, s:s}}", "requests", "cpu", "1m", "memory", "8Mi"));
    put(json_at(made, "securityContext"), "allowPrivilegeEscalation", json_false());
    put(json_at(made, "securityContext"), "readOnlyRootFilesystem", json_true());
    return made;
}

/* Kubernetes requests what is limited. */
static json_t *
limits(const struct driver_sandbox *sandbox)
{
    json_t *made = json_object();

    if (sandbox->cpu_millicores > 0)
        put(made, "cpu", json_sprintf("%" PRIu64 "m", sandbox->cpu_millicores));
    if (sandbox->memory_bytes > 0)
        put(made, "memory", json_sprintf("%" PRIu64, sandbox->memory_bytes));
    if (sandbox->gpus > 0)
        put(made, GPU_RESOURCE, json_sprintf("%u", sandbox->gpus));
    return made;
}

/*
 * containerd mounts an image's VOLUMEs, and follows its links on the way. At a path that an image
 * could name, one could cover the supervisor with a program that would get its capabilities.
 */
static const char *
unforeseen_share(struct arena *arena)
{
    char uuid[RANDOM_UUID_SIZE];

    random_uuid(uuid);
    return arena_printf(arena, SIDECAR_SHARE "-%s", uuid);
}

static json_t *
sandbox_container(const struct driver_settings *settings, const struct driver_sandbox *sandbox)
{
    cleanup_arena struct arena arena = { 0 };
    const char *share = unforeseen_share(&arena);
    const char *volume = arena_printf(&arena, "%s/volume", share);
    const struct volume_mount mounts[] = {
        { "share", NULL, share },
        { "share", SIDECAR_HOSTS, "/etc/hosts" },
        { "share", SIDECAR_RESOLVER, "/etc/resolv.conf" },
        { "files", NULL, volume },
        { "files", "sandbox", "/sandbox" },
        { "files", "tmp", "/tmp" },
        { "memory", NULL, "/dev/shm" },
        { 0 },
    };
    json_t *made =
        container(KUBE_SANDBOX, driver_image_name(settings, sandbox), mounts,
                  list_of(sandbox_capabilities, COUNT(sandbox_capabilities), json_string));

    put(made, "command",
        json_pack("[s+, s++, s+]", share, "/" SIDECAR_SUPERVISOR, "--link-folder=", share,
                  "/" SIDECAR_LINK_FOLDER, "--pod-volume=", volume));
    put(made, "imagePullPolicy", json_string(pull_policies[settings->pull_policy]));
    put(made, "resources", json_pack("{s:o}", "limits", limits(sandbox)));

    /* It is a file of the node's that anyone may write, so it goes where no command can. */
    put(made, "terminationMessagePath", json_sprintf("%s/last-words", share));
    return made;
}

static json_t *
volumes(const struct driver_sandbox *sandbox)
{
    const char *id = sandbox->id;

    return json_pack("[o, o, o, o]", json_pack("{s:s, s:{}}", "name", "share", "emptyDir"),
                     json_pack("{s:s, s:{s:s+, s:i}}", "name", "identity", "secret", "secretName",
                               KUBE_NAME_PREFIX, id, "defaultMode", 0400),
                     json_pack("{s:s, s:{s:s+}}", "name", "files", "persistentVolumeClaim",
                               "claimName", KUBE_NAME_PREFIX, id),
                     json_pack("{s:s, s:{s:s, s:o}}", "name", "memory", "emptyDir", "medium",
                               "Memory", "sizeLimit",
                               json_sprintf("%" PRIu64, driver_shared_memory(sandbox))));
}

json_t *
kube_pod(const struct driver *driver, const struct driver_sandbox *sandbox, bool has_own_users)
{
    const struct driver_settings *settings = driver->settings;
    const struct kubernetes_config *config = settings->kubernetes;
    json_t *names = metadata(settings, sandbox);
    json_t *spec =
        json_pack("{s:s*}", "runtimeClassName",
                  sandbox->runtime_class != NULL ? sandbox->runtime_class : config->runtime_class);

    json_add_pairs(json_object_get(names, "labels"), &sandbox->labels);
    json_add_pairs(json_object_get(names, "annotations"), &sandbox->annotations);

    put(spec, "containers",
        json_pack("[o, o]", sidecar_container(driver), sandbox_container(settings, sandbox)));
    put(spec, "volumes", volumes(sandbox));
    put(spec, "hostname", json_string(SIDECAR_HOSTNAME));
    put(spec, "restartPolicy", json_string("Never"));
    put(spec, "terminationGracePeriodSeconds", json_integer(GRACE_SECONDS));

    put(spec, "automountServiceAccountToken", json_false());
    put(spec, "enableServiceLinks", json_false());
    put(spec, "securityContext",
        json_pack("{s:i, s:i, s:{s:s}}", "runAsUser", 0, "runAsGroup", 0, "seccompProfile", "type",
                  "RuntimeDefault"));

    /* A kubelet that has the feature turned off refuses the field even when it is true. */
    if (has_own_users)
        put(spec, "hostUsers", json_false());

    put(spec, "nodeSelector", node_selector(&config->node_selector));
    put(spec, "tolerations",
        list_of(config->tolerations.items, config->tolerations.count, toleration));
    put(spec, "imagePullSecrets",
        list_of(config->pull_secrets.items, config->pull_secrets.count, reference));
    return json_pack("{s:o, s:o}", "metadata", names, "spec", spec);
}

const char *
kube_sandbox_of(const json_t *object)
{
    const char *id = text_after(json_text_at(object, "metadata.name"), KUBE_NAME_PREFIX);

    return id != NULL && driver_is_id(id) ? id : NULL;
}

static int
check_made(json_t *made, const char *complaint, struct error *error)
{
    json_auto_t *dropped = made;

    return dropped != NULL ? 0 : error_set(error, ERROR_INVALID_ARGUMENT, "%s", complaint);
}

int
kube_check_settings(const struct driver_settings *settings, struct error *error)
{
    const struct kubernetes_config *config = settings->kubernetes;
    const struct strings *tolerations = &config->tolerations, *secrets = &config->pull_secrets;
    cleanup_arena struct arena arena = { 0 };
    const char *host, *port;
    uint64_t size;

    for (size_t i = 0; i < config->link_addresses.count; i++) {
        if (host_split(&arena, config->link_addresses.items[i], &host, &port, error) < 0)
            return error_wrap(error, "--link-address");
    }
    if (number_parse_bytes(config->volume_size, &size, error) < 0)
        return error_wrap(error, "--pod-volume-size");

    if (check_made(node_selector(&config->node_selector),
                   "--pod-node-selector: each must be KEY=VALUE", error) < 0 ||
        check_made(list_of(tolerations->items, tolerations->count, toleration),
                   "--pod-tolerations: each must be KEY[=VALUE][:EFFECT]", error) < 0)
        return -1;
    return check_made(json_pack("[o, s?, s?, s?, s?]",
                                list_of(secrets->items, secrets->count, reference),
                                config->runtime_class, config->storage_class,
                                config->supervisor_image, settings->default_image),
                      "the name of a pull secret, a class or an image is not UTF-8", error);
}
