#include "drivers/podman/podman.h"

#include <glob.h>

#include "base/text.h"
#include "drivers/engine/binds.h"
#include "drivers/engine/links.h"
#include "drivers/engine/share.h"
#include "drivers/image/digest.h"

#define LIBPOD "/v4.0.0/libpod"
#define CPU_PERIOD_US 100000

static const struct engine_lack rootless_on_v1 = {
    "rootless Podman ignores limits unless the host has only cgroup v2",
    "boot with systemd.unified_cgroup_hierarchy=1, or use rootful Podman",
};

static const struct engine_lack no_controller = {
    "Podman does not have that cgroup controller",
    "for rootless Podman, have systemd delegate it with Delegate=cpu memory pids in user@.service",
};

static const struct engine_lack no_quota = {
    "Podman limits a container's size only as root, with overlay storage on XFS",
    "use rootful Podman with its storage on XFS with pquota",
};

static const struct engine_lack no_cdi = {
    "no CDI device is described in /etc/cdi or /var/run/cdi",
    "run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml` and restart the gateway",
};

static int
find(struct engine_address *address, struct error *error)
{
    const char *host = getenv("CONTAINER_HOST");
    cleanup_arena struct arena arena = { 0 };

    if (!text_empty(host))
        return engine_address_parse(address, host, "CONTAINER_HOST", (struct engine_tls){ 0 },
                                    error);

    const char *own = engine_runtime_path(&arena, "podman/podman.sock");
    const char *system = "/run/podman/podman.sock";
    const char *sockets[] = { geteuid() == 0 ? system : own, system };
    return engine_address_choose(address, sockets, COUNT(sockets), error);
}

static const struct engine_lack *
lack_of_controller(const json_t *info, bool rootless, const char *name)
{
    const json_t *controller;
    size_t i;

    if (rootless && !text_equal(json_text_at(info, "host.cgroupVersion"), "v2"))
        return &rootless_on_v1;

    /* Without systemd, nothing gives a user's containers cgroups of their own. */
    if (rootless && !text_equal(json_text_at(info, "host.cgroupManager"), "systemd"))
        return &no_controller;

    json_array_foreach(json_at(info, "host.cgroupControllers"), i, controller) {
        if (json_is_string(controller) && text_equal(json_string_value(controller), name))
            return NULL;
    }
    return &no_controller;
}

static bool
has_cdi_devices(void)
{
    glob_t found;
    bool any = glob("{/etc,/var/run}/cdi/*.{json,yaml}", GLOB_BRACE, NULL, &found) == 0;

    globfree(&found);
    return any;
}

static int
describe(struct engine_client *client, UNUSED const json_t *version, struct error *error)
{
    struct engine_facts *facts = &client->facts;
    json_auto_t *info = api_get(client, LIBPOD "/info", error);

    if (info == NULL && error->code != ERROR_UNAVAILABLE && error->code != ERROR_CANCELLED)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the engine at %s does not answer as Podman 4 or later (%s); set "
                         "CONTAINER_HOST, or use the driver docker",
                         facts->address.shown, error->message);
    if (info == NULL)
        return -1;

    facts->n_cpus = (unsigned)json_integer_value(json_at(info, "host.cpus"));
    facts->rootless = json_is_true(json_at(info, "host.security.rootless"));
    facts->lacks[ENGINE_CPU_LIMIT] = lack_of_controller(info, facts->rootless, "cpu");
    facts->lacks[ENGINE_MEMORY_LIMIT] = lack_of_controller(info, facts->rootless, "memory");
    facts->lacks[ENGINE_PROCESS_LIMIT] = lack_of_controller(info, facts->rootless, "pids");

    if (facts->rootless || !text_equal(json_text_at(info, "store.graphDriverName"), "overlay") ||
        !text_equal(json_text_at(info, "store.graphStatus.Backing Filesystem"), "xfs"))
        facts->lacks[ENGINE_DISK_LIMIT] = &no_quota;
    if (!has_cdi_devices())
        facts->lacks[ENGINE_GPUS] = &no_cdi;
    return 0;
}

static json_t *
resource_limits(const struct engine_container *container)
{
    json_int_t quota_us = (json_int_t)container->sandbox->cpu_millicores * CPU_PERIOD_US / 1000;
    json_int_t memory = (json_int_t)container->sandbox->memory_bytes;
    json_int_t processes = container->cgroup_processes;
    json_t *limits = json_object();

    if (quota_us != 0)
        json_object_set_new(limits, "cpu",
                            json_pack("{s:I, s:i}", "quota", quota_us, "period", CPU_PERIOD_US));

    /* The limit on swap includes the memory, so this allows no swap. */
    if (memory != 0)
        json_object_set_new(limits, "memory",
                            json_pack("{s:I, s:I}", "limit", memory, "swap", memory));
    if (processes != 0)
        json_object_set_new(limits, "pids", json_pack("{s:I}", "limit", processes));
    return limits;
}

static void
add_limits(json_t *body, const struct engine_container *container)
{
    json_t *devices = json_array(), *name;
    json_int_t disk = (json_int_t)container->sandbox->disk_bytes;
    json_int_t shared_memory = (json_int_t)driver_shared_memory(container->sandbox);
    size_t i;

    json_array_foreach(container->gpus, i, name)
        json_array_append_new(devices, json_pack("{s:O}", "path", name));
    json_object_set_new(body, "devices", devices);
    json_object_set_new(body, "resource_limits", resource_limits(container));
    json_object_set_new(body, "shm_size", json_integer(shared_memory));

    if (container->user_processes != 0)
        json_object_set_new(body, "r_limits",
                            json_pack("[{s:s, s:I, s:I}]", "type", "nproc", "soft",
                                      container->user_processes, "hard",
                                      container->user_processes));
    if (disk != 0)
        json_object_set_new(body, "storage_opts",
                            json_pack("{s:o}", "size", json_sprintf("%lld", disk)));
}

static json_t *
mount_of(const char *type, const char *source, const char *destination, json_t *options)
{
    return json_pack("{s:s, s:s, s:s, s:o}", "type", type, "source", source, "destination",
                     destination, "options", options);
}

/*
 * The SELinux label z is for what sandboxes share, and Z for the rest. Podman's own /etc/hosts
 * would be a copy of the host's.
 */
static json_t *
mounts(const struct engine_container *container)
{
    return json_pack(
        "[o, o, o, o]",
        mount_of("tmpfs", "tmpfs", ENGINE_PRIVATE_FOLDER,
                 json_pack("[s, s, s]", "mode=0700", "size=64k", "notmpcopyup")),
        mount_of("bind", container->share->supervisor, ENGINE_SUPERVISOR,
                 json_pack("[s, s]", "ro", "z")),
        mount_of("bind", container->share->hosts, "/etc/hosts", json_pack("[s, s]", "ro", "z")),
        mount_of("bind", container->share->link_folder, ENGINE_LINK_FOLDER, json_pack("[s]", "Z")));
}

static void
add_shared_folders(json_t *body, const struct engine_client *client,
                   const struct driver_sandbox *sandbox)
{
    for (size_t i = 0; i < sandbox->mounts.count; i++) {
        const struct mount *mount = &sandbox->mounts.items[i];
        json_t *options =
            json_pack("[s, s, s, s]", "bind", "nosuid", "nodev", mount->read_only ? "ro" : "rw");

        json_array_append_new(json_at(body, "mounts"),
                              mount_of("bind", mount->host, mount->destination, options));
    }

    /* Otherwise the engine's user is the container's root, which commands may not be. */
    if (client->facts.rootless && binds_are_writable(sandbox))
        json_object_set_new(body, "userns", json_pack("{s:s}", "nsmode", "keep-id"));
}

/* What neither the image nor the user's containers.conf may decide. */
static const char fixed_settings[] = "{"
                                     "\"entrypoint\": [\"" ENGINE_SUPERVISOR "\"],"
                                     "\"command\": [\"--link-folder\", \"" ENGINE_LINK_FOLDER "\"],"
                                     "\"user\": \"0:0\","
                                     "\"work_dir\": \"/\","
                                     "\"hostname\": \"" ENGINE_HOSTNAME "\","
                                     "\"use_image_hosts\": true,"
                                     "\"unsetenvall\": true,"
                                     "\"env\": {\"PATH\": \"" ENGINE_PATH "\"},"
                                     "\"httpproxy\": false,"
                                     "\"healthconfig\": {\"Test\": [\"NONE\"]},"
                                     "\"image_volume_mode\": \"ignore\","
                                     "\"systemd\": \"false\","
                                     "\"sdnotifyMode\": \"ignore\","
                                     "\"init\": false,"
                                     "\"stop_signal\": 9,"
                                     "\"stop_timeout\": 0,"
                                     "\"netns\": {\"nsmode\": \"none\"},"
                                     "\"sysctl\": {\"net.ipv4.ip_unprivileged_port_start\": \"0\"},"
                                     "\"pidns\": {\"nsmode\": \"private\"},"
                                     "\"ipcns\": {\"nsmode\": \"private\"},"
                                     "\"utsns\": {\"nsmode\": \"private\"},"
                                     "\"cap_drop\": [\"ALL\"],"
                                     "\"no_new_privileges\": true"
                                     "}";

static int
create(struct engine_client *client, const struct engine_container *container, struct error *error)
{
    json_auto_t *body = must_allocate(json_loads(fixed_settings, 0, NULL));

    if (json_object_set_new(body, "mounts", mounts(container)) < 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "Podman cannot mount %s, which is not UTF-8; set XDG_STATE_HOME to "
                         "another folder",
                         container->share->link_folder);

    json_object_set_new(body, "name", json_string(container->name));
    json_object_set(body, "image", json_at(container->image, "Id"));
    json_object_set(body, "labels", container->labels);
    json_object_set(body, "cap_add", container->capabilities);
    json_object_set_new(body, "log_configuration",
                        json_pack("{s:s, s:i}", "driver", "k8s-file", "size", ENGINE_MAX_LOG_SIZE));
    add_shared_folders(body, client, container->sandbox);
    add_limits(body, container);
    return api_call(client, "POST", LIBPOD "/containers/create", body, error);
}

/*
 * Unlike Docker, Podman leaves an image's /dev a link. One through /proc leads the runtime's mounts
 * to one place and its exec to another, where the image's own program would run as root.
 */
static int
check_start(struct engine_client *client, const char *container_path, struct error *error)
{
    /* Podman starts a process to look, so the last image that passed is remembered. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char passed[DIGEST_TEXT_SIZE];

    json_auto_t *container =
        api_get(client, arena_printf(&client->job->arena, "%s/json", container_path), error);
    if (container == NULL)
        return -1;

    const char *image = json_text_at(container, "Image");
    pthread_mutex_lock(&lock);
    bool is_known = !text_empty(image) && text_equal(image, passed);
    pthread_mutex_unlock(&lock);
    if (is_known || json_is_true(json_at(container, "State.Running")))
        return 0;

    int linked = links_exist(client, container_path, "/dev", error);
    if (linked < 0)
        return error_wrap(error, "cannot examine the image's /dev");
    if (linked)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the image's /dev is a link, which could lead past the supervisor; make "
                         "it a folder, or use another driver");

    pthread_mutex_lock(&lock);
    (void)snprintf(passed, sizeof(passed), "%s", image);
    pthread_mutex_unlock(&lock);
    return 0;
}

static struct driver *
open_podman(const struct driver_settings *settings, struct error *error)
{
    static const struct engine_kind podman = {
        .title = "Podman",
        .start_remedy = "start it with `systemctl --user enable --now podman.socket` (as root, "
                        "without --user), or set CONTAINER_HOST",
        .keeps_user = true,
        .find = find,
        .describe = describe,
        .create = create,
        .check_start = check_start,
    };

    return engine_open(&podman_driver, &podman, settings, error);
}

const struct driver_type podman_driver = {
    .name = "podman",
    .open = open_podman,
    ENGINE_OPERATIONS,
};
