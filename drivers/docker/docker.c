#include "drivers/docker/docker.h"

#include <inttypes.h>

#include "base/text.h"
#include "drivers/docker/archives.h"
#include "drivers/docker/find.h"
#include "drivers/docker/volumes.h"
#include "drivers/engine/api.h"
#include "drivers/engine/share.h"

#define NANOCORES_PER_MILLICORE 1000000

static const struct engine_lack no_controller = {
    "Docker does not have that cgroup controller",
    "see the warnings of `docker info`, and for rootless Docker have systemd delegate the "
    "controller",
};

static const struct engine_lack no_quota = {
    "Docker's storage driver cannot limit a container's size",
    "keep Docker's data on XFS with pquota, btrfs or ZFS",
};

static const struct engine_lack no_cdi = {
    "Docker has no support for CDI devices turned on",
    "use Docker 25 or later with the feature cdi, and run `nvidia-ctk cdi generate`",
};

static bool
mentions(const json_t *value, const char *word)
{
    cleanup_free char *text = json_dumps(value, JSON_COMPACT);

    return text != NULL && strstr(text, word) != NULL;
}

/* Other drivers take the option and ignore it. overlay2 refuses it if XFS has no quotas. */
static bool
has_quota(const json_t *info)
{
    const char *storage = json_text_at(info, "Driver");

    if (text_equal(storage, "overlay2"))
        return mentions(json_at(info, "DriverStatus"), "\"xfs\"");
    return text_equal(storage, "btrfs") || text_equal(storage, "zfs");
}

static int
describe(struct engine_client *client, const json_t *version, struct error *error)
{
    static const char *const controllers[ENGINE_N_FEATURES] = {
        [ENGINE_CPU_LIMIT] = "CpuCfsQuota",
        [ENGINE_MEMORY_LIMIT] = "MemoryLimit",
        [ENGINE_PROCESS_LIMIT] = "PidsLimit",
    };
    struct engine_facts *facts = &client->facts;

    if (mentions(json_at(version, "Components"), "Podman Engine"))
        return error_set(
            error, ERROR_FAILED_PRECONDITION,
            "the engine at %s is Podman; use the driver podman, with CONTAINER_HOST=%s",
            facts->address.shown, facts->address.shown);

    json_auto_t *info = api_get(client, "/info", error);
    if (info == NULL)
        return -1;

    facts->n_cpus = (unsigned)json_integer_value(json_at(info, "NCPU"));
    facts->rootless = mentions(json_at(info, "SecurityOptions"), "name=rootless");

    bool has_cgroups = !text_equal(json_text_at(info, "CgroupDriver"), "none");
    for (size_t i = 0; i < COUNT(controllers); i++) {
        if (controllers[i] != NULL && !(has_cgroups && json_is_true(json_at(info, controllers[i]))))
            facts->lacks[i] = &no_controller;
    }
    if (!has_quota(info))
        facts->lacks[ENGINE_DISK_LIMIT] = &no_quota;
    if (json_array_size(json_at(info, "CDISpecDirs")) == 0)
        facts->lacks[ENGINE_GPUS] = &no_cdi;
    return 0;
}

/* A name with no value takes the image's variable away. Commands get it over the link. */
static json_t *
environment(struct arena *arena, const json_t *image)
{
    struct strings variables = json_strings_at(arena, image, "Config.Env");
    json_t *names = json_pack("[s]", "PATH=" ENGINE_PATH);

    for (size_t i = 0; i < variables.count; i++) {
        size_t length = strcspn(variables.items[i], "=");

        if (length > 0 && text_after(variables.items[i], "PATH=") == NULL)
            json_array_append_new(names, json_stringn(variables.items[i], length));
    }
    return names;
}

static void
add_limits(json_t *host, const struct engine_container *container)
{
    const struct driver_sandbox *sandbox = container->sandbox;
    json_int_t nanocores = (json_int_t)sandbox->cpu_millicores * NANOCORES_PER_MILLICORE;

    /* To Docker too, 0 is no limit. MemorySwap includes the memory, so this allows no swap. */
    json_object_set_new(host, "NanoCpus", json_integer(nanocores));
    json_object_set_new(host, "Memory", json_integer((json_int_t)sandbox->memory_bytes));
    json_object_set_new(host, "MemorySwap", json_integer((json_int_t)sandbox->memory_bytes));
    json_object_set_new(host, "ShmSize", json_integer((json_int_t)driver_shared_memory(sandbox)));
    json_object_set_new(host, "PidsLimit", json_integer(container->cgroup_processes));

    if (container->user_processes != 0)
        json_object_set_new(host, "Ulimits",
                            json_pack("[{s:s, s:I, s:I}]", "Name", "nproc", "Soft",
                                      container->user_processes, "Hard",
                                      container->user_processes));
    if (sandbox->disk_bytes != 0)
        json_object_set_new(
            host, "StorageOpt",
            json_pack("{s:o}", "size", json_sprintf("%" PRIu64, sandbox->disk_bytes)));
    if (sandbox->gpus != 0)
        json_object_set_new(
            host, "DeviceRequests",
            json_pack("[{s:s, s:O}]", "Driver", "cdi", "DeviceIDs", container->gpus));
}

static json_t *
mounts(const struct engine_container *container)
{
    const struct mount_list *shared = &container->sandbox->mounts;
    json_t *all = volumes_labelled(container);

    for (size_t i = 0; i < shared->count; i++)
        json_array_append_new(all, json_pack("{s:s, s:s, s:s, s:b, s:{s:b}}", "Type", "bind",
                                             "Source", shared->items[i].host, "Target",
                                             shared->items[i].destination, "ReadOnly",
                                             shared->items[i].read_only, "BindOptions",
                                             "NonRecursive", true));
    return all;
}

static json_t *
host_config(const struct engine_container *container)
{
    /* Only Binds can ask for SELinux labels: z for what sandboxes share, Z for the rest. */
    /* clang-format off */
    json_t *host = json_pack(
        "{s:s, s:[s], s:s, s:s, s:[s], s:O, s:[s], s:b, s:{s:s}, s:[s+, s+], s:o, s:{s:s, s:{s:o, s:s}}}",
        "NetworkMode", "none",
        "ExtraHosts", ENGINE_HOSTNAME ":127.0.0.1",
        "IpcMode", "private",
        "CgroupnsMode", "private",
        "CapDrop", "ALL",
        "CapAdd", container->capabilities,
        "SecurityOpt", "no-new-privileges",
        "Init", false,
        "Tmpfs", ENGINE_PRIVATE_FOLDER, "mode=0700,size=64k",
        "Binds", container->share->supervisor, ":" ENGINE_SUPERVISOR ":ro,z",
                 container->share->link_folder, ":" ENGINE_LINK_FOLDER ":Z",
        "Mounts", mounts(container),
        "LogConfig", "Type", "json-file",
                     "Config", "max-size", json_sprintf("%d", ENGINE_MAX_LOG_SIZE), "max-file", "1");
    /* clang-format on */

    add_limits(host, container);
    return host;
}

static int
create(struct engine_client *client, const struct engine_container *container, struct error *error)
{
    struct arena *arena = &client->job->arena;
    const char *folder = container->share->link_folder;
    size_t n_volumes = json_object_size(json_at(container->image, "Config.Volumes"));

    if (strchr(folder, ':') != NULL || !text_is_utf8(folder, strlen(folder)))
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "Docker cannot mount %s, which has a colon or is not UTF-8; set "
                         "XDG_STATE_HOME to another folder",
                         folder);
    if (n_volumes > VOLUMES_MAX)
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "the image has %zu volumes, which is over the limit of %d", n_volumes,
                         VOLUMES_MAX);
    if (container->sandbox->disk_bytes != 0 && n_volumes > 0)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the image has a VOLUME, which Docker's disk limit does not cover; leave "
                         "out one or the other");

    /* clang-format off */
    json_auto_t *body = json_pack(
        "{s:s, s:[s], s:[s, s], s:s, s:s, s:o, s:{s:[s]}, s:s, s:s, s:O, s:o}",
        "Image", json_text_at(container->image, "Id"),
        "Entrypoint", ENGINE_SUPERVISOR,
        "Cmd", "--link-folder", ENGINE_LINK_FOLDER,
        "User", "0:0",
        "WorkingDir", "/",
        "Env", environment(arena, container->image),
        "Healthcheck", "Test", "NONE",
        "StopSignal", "SIGKILL",
        "Hostname", ENGINE_HOSTNAME,
        "Labels", container->labels,
        "HostConfig", host_config(container));
    /* clang-format on */

    const char *path = arena_printf(arena, "/containers/create?name=%s", container->name);
    return api_call(client, "POST", path, must_allocate(body), error);
}

static struct driver *
open_docker(const struct driver_settings *settings, struct error *error)
{
    static const struct engine_kind docker = {
        .title = "Docker",
        .start_remedy = "start it with `systemctl start docker`, or set DOCKER_HOST",
        .find = docker_find,
        .describe = describe,
        .create = create,
        .check_start = volumes_check,
        .sweep = volumes_sweep,
        .save_volumes = archives_save,
        .restore_volumes = archives_restore,
    };

    return engine_open(&docker_driver, &docker, settings, error);
}

const struct driver_type docker_driver = {
    .name = "docker",
    .open = open_docker,
    ENGINE_OPERATIONS,
};
