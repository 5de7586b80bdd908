/* What is sent to engines that the rigs cannot be: newer, elsewhere, or with GPUs and quotas. */
#include <sys/utsname.h>

#include "base/text.h"
#include "drivers/docker/docker.h"
#include "drivers/podman/podman.h"
#include "tests/unit/engine/server.h"
#include "tests/unit/unit.h"

#define ID "01234567-89ab-4def-8123-456789abcdef"

#define ABLE_DOCKER \
    "{\"NCPU\": 4, \"CDISpecDirs\": [\"/etc/cdi\"], \"Driver\": \"zfs\", \"MemoryLimit\": true}"

struct scene {
    const struct driver_type *type;
    const char *api; /* the newest and the oldest that the engine speaks */
    const char *oldest_api;
    const char *kernel; /* NULL for this host's */
    const char *info;

    struct driver_sandbox sandbox;
    bool unadmitted; /* Podman's GPUs are admitted by files in /etc */

    const char *start_refusal; /* if set, the container is there, and this answers its start */
};

static void
ignore_change(UNUSED void *context, UNUSED const char *id)
{
}

static int
admit_and_create(const struct scene *scene, const struct driver_settings *settings,
                 struct error *error)
{
    const struct driver_type *type = scene->type;
    struct driver *driver = type->open(settings, error);
    struct driver_sandbox sandbox = scene->sandbox;
    struct driver_job job = { 0 };

    CU_ASSERT_PTR_NOT_NULL_FATAL(driver);
    sandbox.id = ID;
    sandbox.name = "box";
    sandbox.image = "image";

    int result = scene->unadmitted ? 0 : type->admit(driver, &job, &sandbox, error);
    if (result == 0 && scene->start_refusal != NULL)
        result = type->start(driver, &job, &sandbox, &(struct driver_link){ 0 }, error);
    else if (result == 0)
        result = type->create(driver, &job, &sandbox, error);

    type->close(driver);
    arena_free(&job.arena);
    return result;
}

/* Returns the requests that made the container, or else the error. The caller frees it. */
static char *
play(struct scene scene)
{
    cleanup_arena struct arena arena = { 0 };
    struct utsname host;
    struct server server;
    struct error error;

    uname(&host);
    const char *prefix = arena_printf(&arena, "/v%s", scene.oldest_api);
    const struct reply replies[] = {
        { "GET /version", 200,
          arena_printf(&arena,
                       "{\"ApiVersion\": \"%s\", \"MinAPIVersion\": \"%s\", \"Arch\": \"mips\", "
                       "\"KernelVersion\": \"%s\"}",
                       scene.api, scene.oldest_api,
                       scene.kernel != NULL ? scene.kernel : host.release) },
        { arena_printf(&arena, "GET %s/_ping", prefix), 200, "OK" },
        { arena_printf(&arena, "GET %s/info", prefix), 200, scene.info },
        { "GET /v4.0.0/libpod/info", 200, scene.info },
        { arena_printf(&arena, "GET %s/images/image/json", prefix), 200,
          "{\"Id\": \"1\", \"Os\": \"linux\", \"Architecture\": \"mips\"}" },
        { arena_printf(&arena, "GET %s/containers/nacre-", prefix),
          scene.start_refusal != NULL ? 200 : 404, "{}" },
        { arena_printf(&arena, "POST %s/containers/nacre-" ID "/start", prefix), 500,
          scene.start_refusal },
        { "POST ", 201, "{}" },
        { 0 },
    };
    const struct driver_settings settings = {
        .gateway_id = "gateway",
        .folder = unit_folder(),
        .supervisor = "/dev/null",
        .changed = ignore_change,
    };

    server_start(&server, replies);
    setenv("DOCKER_HOST", server.address.sun_path, 1);
    setenv("CONTAINER_HOST", server.address.sun_path, 1);

    int result = admit_and_create(&scene, &settings, &error);
    cleanup_free char *received = server_stop(&server);
    return result < 0 ? xstrdup(error.message) : take_pointer(&received);
}

TEST(docker_gets_gpus_as_cdi_devices_and_a_disk_limit_as_a_size)
{
    cleanup_free char *sent =
        play((struct scene){ &docker_driver, "1.52", "1.44", .info = ABLE_DOCKER,
                             .sandbox = { .gpus = 2, .disk_bytes = MIB } });

    ASSERT_CONTAINS(sent, "POST /v1.44/containers/create?name=nacre-" ID);
    ASSERT_CONTAINS(sent, "\"DeviceRequests\":[{\"Driver\":\"cdi\",\"DeviceIDs\":"
                          "[\"nvidia.com/gpu=0\",\"nvidia.com/gpu=1\"]}]");
    ASSERT_CONTAINS(sent, "\"StorageOpt\":{\"size\":\"1048576\"}");
}

TEST(podman_gets_gpus_as_cdi_devices_and_a_disk_limit_as_a_size)
{
    cleanup_free char *sent =
        play((struct scene){ &podman_driver, "1.41", "1.41", .info = "{}", .unadmitted = true,
                             .sandbox = { .gpus = 1, .disk_bytes = MIB } });

    ASSERT_CONTAINS(sent, "POST /v4.0.0/libpod/containers/create");
    ASSERT_CONTAINS(sent, "\"devices\":[{\"path\":\"nvidia.com/gpu=0\"}]");
    ASSERT_CONTAINS(sent, "\"storage_opts\":{\"size\":\"1048576\"}");
}

TEST(mounts_ask_for_selinux_labels)
{
    cleanup_free char *docker =
        play((struct scene){ &docker_driver, "1.41", "1.41", .info = "{}" });
    cleanup_free char *podman =
        play((struct scene){ &podman_driver, "1.41", "1.41", .info = "{}" });

    ASSERT_CONTAINS(docker, "/nacre-supervisor:ro,z\"");
    ASSERT_CONTAINS(docker, "/link:Z\"");
    ASSERT_CONTAINS(podman, "/nacre-supervisor\",\"options\":[\"ro\",\"z\"]");
    ASSERT_CONTAINS(podman, "/link\",\"options\":[\"Z\"]");
}

TEST(an_engine_that_refuses_our_versions_is_spoken_to_in_its_oldest)
{
    cleanup_free char *sent = play((struct scene){ &docker_driver, "1.70", "1.60", .info = "{}" });

    ASSERT_CONTAINS(sent, "POST /v1.60/containers/create");
}

TEST(an_old_engine_is_refused)
{
    cleanup_free char *said = play((struct scene){ &docker_driver, "1.40", "1.12", .info = "{}" });

    ASSERT_CONTAINS(said, "too old");
}

TEST(an_engine_behind_a_tunnel_is_refused)
{
    cleanup_free char *said =
        play((struct scene){ &docker_driver, "1.41", "1.41", "6.0-linuxkit", .info = "{}" });

    ASSERT_CONTAINS(said, "another host or in a virtual machine");
}

TEST(rootless_podman_limits_what_systemd_has_delegated)
{
    struct scene scene = {
        &podman_driver,
        "1.41",
        "1.41",
        .info = "{\"host\": {\"cpus\": 2, \"security\": {\"rootless\": true}, \"cgroupVersion\": "
                "\"v2\", \"cgroupManager\": \"systemd\", \"cgroupControllers\": [\"memory\"]}}",
        .sandbox.memory_bytes = 64 * MIB,
    };

    cleanup_free char *sent = play(scene);
    ASSERT_CONTAINS(sent, "\"memory\":{\"limit\":67108864,\"swap\":67108864}");

    scene.sandbox.cpu_millicores = 500;
    cleanup_free char *said = play(scene);
    ASSERT_CONTAINS(said, "CPU limits cannot be had here");
}

TEST(a_task_that_a_killed_docker_left_is_named_with_the_remedy)
{
    cleanup_free char *said =
        play((struct scene){ &docker_driver, "1.52", "1.44", .info = ABLE_DOCKER,
                             .start_refusal = "{\"message\": \"task 0fc2: already exists\"}" });

    ASSERT_CONTAINS(said, "task 0fc2: already exists; kill the containerd-shim");
}
