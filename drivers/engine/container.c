/* A sandbox's life as a container, which is named after its id. */
#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/socket.h"
#include "base/text.h"
#include "drivers/engine/binds.h"
#include "drivers/engine/image.h"
#include "drivers/engine/lines.h"
#include "drivers/engine/share.h"
#include "drivers/engine/snapshot.h"

#define GPU_KIND "nvidia.com/gpu"

#define MAX_START_MS 30000
#define MAX_END_TRIES 4
#define LIFE_CHECK_MS 250 /* while we wait for a supervisor that may have died */

/* The supervisor's own processes count against the engine's limit, and must always fit. */
#define SPARE_PROCESSES 16

static const char *
container_path(struct engine_client *client, const char *id, const char *rest)
{
    return arena_printf(&client->job->arena, "/containers/" ENGINE_NAME_PREFIX "%s%s", id, rest);
}

static json_t *
list_gpus(uint32_t count)
{
    json_t *names = json_array();

    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(names, json_sprintf(GPU_KIND "=%u", i));
    return names;
}

static int
make_container(struct engine_client *client, const struct driver_sandbox *sandbox,
               const json_t *image, const struct share *share, struct error *error)
{
    bool has_cgroup = client->facts.lacks[ENGINE_PROCESS_LIMIT] == NULL;
    json_int_t processes =
        sandbox->max_processes != 0 ? (json_int_t)sandbox->max_processes + SPARE_PROCESSES : 0;
    json_auto_t *gpus = list_gpus(sandbox->gpus);
    json_auto_t *labels = json_pack(
        "{s:s, s:s, s:s}", ENGINE_LABEL_GATEWAY, client->engine->driver.settings->gateway_id,
        ENGINE_LABEL_SANDBOX, sandbox->id, ENGINE_LABEL_NAME, sandbox->name);
    json_add_pairs(labels, &sandbox->labels);

    /* The supervisor drops these before it runs a command. Its main.c gives the reasons. */
    json_auto_t *capabilities =
        json_pack("[s, s, s, s, s]", "CHOWN", "DAC_OVERRIDE", "SETGID", "SETUID", "SYS_PTRACE");

    const struct engine_container container = {
        .sandbox = sandbox,
        .name = arena_printf(&client->job->arena, ENGINE_NAME_PREFIX "%s", sandbox->id),
        .image = image,
        .share = share,
        .labels = labels,
        .capabilities = capabilities,
        .gpus = gpus,
        .cgroup_processes = has_cgroup ? processes : 0,
        .user_processes = has_cgroup ? 0 : processes,
    };

    if (client->engine->kind->create(client, &container, error) < 0)
        return error_wrap(error, "cannot make the container");
    return 0;
}

static int
create_if_missing(struct engine_client *client, const struct driver_sandbox *sandbox,
                  struct error *error)
{
    const struct driver_settings *settings = client->engine->driver.settings;
    struct arena *arena = &client->job->arena;
    struct share share;

    /* The container comes last, so if it is there, an earlier try got to the end. */
    if (api_call(client, "GET", container_path(client, sandbox->id, "/json"), NULL, error) == 0)
        return 0;
    if (error->code != ERROR_NOT_FOUND)
        return -1;

    json_auto_t *image =
        sandbox->snapshot != NULL
            ? snapshot_image(client, sandbox->snapshot, error)
            : engine_image_get(client, driver_image_name(settings, sandbox), error);
    if (image == NULL ||
        share_prepare(&share, arena, settings, &client->facts.address, sandbox->id, error) < 0 ||
        share_save_image(settings, sandbox->id, image, error) < 0)
        return -1;
    return make_container(client, sandbox, image, &share, error);
}

int
engine_create(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
              struct error *error)
{
    cleanup_client struct engine_client client = { 0 };
    int64_t deadline = clock_steady_ms() + MAX_START_MS;

    if (api_open(&client, engine_of(driver), job, error) < 0)
        return -1;

    /* An engine still at work for a killed gateway holds the name, but shows no container. */
    while (create_if_missing(&client, sandbox, error) < 0) {
        if (error->code != ERROR_ALREADY_EXISTS || job->cancelled || clock_steady_ms() > deadline)
            return -1;
        (void)poll(NULL, 0, LIFE_CHECK_MS);
    }

    if (sandbox->snapshot == NULL)
        return 0;
    return snapshot_furnish(&client, container_path(&client, sandbox->id, ""), sandbox, error);
}

static int
connect_link(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
             struct driver_link *link, struct error *error)
{
    const char *id = sandbox->id;
    const char *path = share_link_folder(&job->arena, driver->settings, id);
    cleanup_fd int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return error_errno(error, "cannot open %s", path);

    cleanup_fd int fd = socket_connect(folder, SHARE_SOCKET, error);
    if (fd < 0 || share_load_image(link, &job->arena, driver->settings, id, error) < 0)
        return -1;
    binds_describe(sandbox, link, &job->arena);
    link->fd = take_fd(&fd);
    return 0;
}

static int
explain_absence(struct engine_client *client, struct error *error)
{
    if (error->code != ERROR_NOT_FOUND)
        return -1;
    return error_set(error, ERROR_NOT_FOUND,
                     "its container was removed from %s, and its files with it; delete the sandbox",
                     client->engine->kind->title);
}

/* The last line of the supervisor's output, or "". */
static const char *
last_words(struct engine_client *client, const char *id)
{
    const char *path = container_path(client, id, "/logs?stdout=1&stderr=1&tail=1");
    const struct buffer *log = &client->response.body;
    cleanup_buffer struct buffer text = { 0 };
    struct error ignored;

    if (api_call(client, "GET", path, NULL, &ignored) == 0)
        lines_from_log(&text, (struct slice){ log->data, log->size });
    buffer_append_text(&text, "\n");
    return text_escaped(&client->job->arena, lines_take(&text));
}

/* Fails, with what became of it, unless the container is running. */
static int
check_running(struct engine_client *client, const char *id, struct error *error)
{
    json_auto_t *container = api_get(client, container_path(client, id, "/json"), error);

    if (container == NULL)
        return explain_absence(client, error);
    if (json_is_true(json_at(container, "State.Running")))
        return 0;
    if (text_equal(json_text_at(container, "State.Status"), "created"))
        return error_set(error, ERROR_ABORTED, "its container has not been started");

    const char *words = last_words(client, id);
    return error_set(error, ERROR_ABORTED, "its container has stopped with status %d%s%s%s",
                     (int)json_integer_value(json_at(container, "State.ExitCode")),
                     json_is_true(json_at(container, "State.OOMKilled")) ? ", out of memory" : "",
                     text_empty(words) ? "" : ": ", words);
}

/* Connects as soon as the supervisor of a running container listens. */
static int
await_link(struct engine_client *client, const struct driver_sandbox *sandbox,
           struct driver_link *link, struct error *error)
{
    const char *id = sandbox->id;
    struct driver *driver = &client->engine->driver;
    struct driver_job *job = client->job;
    int64_t deadline = clock_steady_ms() + MAX_START_MS;

    /* If the user's inotify instances are used up, the checks for life notice the socket. */
    cleanup_fd int changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    struct pollfd wait = { .fd = changes, .events = POLLIN };
    (void)inotify_add_watch(changes, share_link_folder(&job->arena, driver->settings, id),
                            IN_MOVED_TO | IN_ONESHOT);

    while (connect_link(driver, job, sandbox, link, error) < 0) {
        if (job->cancelled)
            return error_set(error, ERROR_CANCELLED, "cancelled");
        if (clock_steady_ms() > deadline)
            return error_set(error, ERROR_DEADLINE_EXCEEDED,
                             "its container runs, but the supervisor cannot be reached: %s",
                             error->message);

        if (poll(&wait, 1, LIFE_CHECK_MS) > 0)
            wait.fd = -1;
        else if (check_running(client, id, error) < 0)
            return -1;
    }
    return 0;
}

static int
start_container(struct engine_client *client, const struct driver_sandbox *sandbox,
                struct error *error)
{
    const char *id = sandbox->id;
    const struct engine_kind *kind = client->engine->kind;

    if (kind->check_start(client, container_path(client, id, ""), error) == 0 &&
        binds_check_start(client, container_path(client, id, ""), sandbox, error) == 0 &&
        api_call(client, "POST", container_path(client, id, "/start"), NULL, error) == 0)
        return 0;
    if (error->code == ERROR_NOT_FOUND)
        return explain_absence(client, error);

    /* A Docker that was killed in a start or a stop leaves a shim, which outlasts its restarts. */
    if (strstr(error->message, "task ") != NULL && strstr(error->message, "already exists") != NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "cannot start the container: %s; kill the containerd-shim process that "
                         "has that id among its arguments, and start the sandbox again",
                         error->message);
    return error_wrap(error, "cannot start the container");
}

int
engine_start(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
             struct driver_link *link, struct error *error)
{
    cleanup_client struct engine_client client = { 0 };
    const char *id = sandbox->id;
    struct share share;

    if (connect_link(driver, job, sandbox, link, error) == 0)
        return 0;

    if (api_open(&client, engine_of(driver), job, error) < 0 ||
        share_prepare(&share, &job->arena, driver->settings, &client.facts.address, id, error) <
            0 ||
        start_container(&client, sandbox, error) < 0)
        return -1;

    /* The engine may take a container for running whose supervisor has only just died. */
    bool was_running = client.response.status == 304;
    if (await_link(&client, sandbox, link, error) == 0)
        return 0;
    if (!was_running || error->code != ERROR_ABORTED ||
        start_container(&client, sandbox, error) < 0)
        return -1;
    return await_link(&client, sandbox, link, error);
}

int
engine_join(struct driver *driver, struct driver_job *job, const struct driver_sandbox *sandbox,
            struct driver_link *link, struct error *error)
{
    cleanup_client struct engine_client client = { 0 };

    /* A container may well outlive its engine's API. */
    if (connect_link(driver, job, sandbox, link, error) == 0)
        return 0;

    if (api_open(&client, engine_of(driver), job, error) < 0 ||
        check_running(&client, sandbox->id, error) < 0)
        return -1;
    return await_link(&client, sandbox, link, error);
}

/* Podman 4 fails if the container ends by itself just as it is to be killed. */
static int
end_container(struct engine_client *client, const char *method, const char *path,
              struct error *error)
{
    for (int tries = 1; api_call(client, method, path, NULL, error) < 0; tries++) {
        if (error->code != ERROR_FAILED_PRECONDITION || tries == MAX_END_TRIES)
            return -1;
        (void)poll(NULL, 0, LIFE_CHECK_MS);
    }
    return 0;
}

int
engine_stop(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    cleanup_client struct engine_client client = { 0 };

    if (api_open(&client, engine_of(driver), job, error) < 0)
        return -1;
    if (end_container(&client, "POST", container_path(&client, id, "/stop?t=0"), error) < 0 &&
        error->code != ERROR_NOT_FOUND)
        return error_wrap(error, "cannot stop the container");
    return 0;
}

static int
remove_container(struct engine_client *client, const char *id, struct error *error)
{
    struct error ignored;

    if (end_container(client, "DELETE", container_path(client, id, "?force=1&v=1"), error) == 0 ||
        error->code == ERROR_NOT_FOUND)
        return 0;

    /* A conflict means that a removal is under way, such as that of a gateway that was killed. */
    if (error->code == ERROR_ALREADY_EXISTS &&
        (api_call(client, "POST", container_path(client, id, "/wait?condition=removed"), NULL,
                  &ignored) == 0 ||
         ignored.code == ERROR_NOT_FOUND))
        return 0;
    return error_wrap(error, "cannot remove the container");
}

int
engine_delete(struct driver *driver, struct driver_job *job, const char *id, struct error *error)
{
    const struct engine_kind *kind = engine_of(driver)->kind;
    cleanup_client struct engine_client client = { 0 };

    if (api_open(&client, engine_of(driver), job, error) < 0 ||
        remove_container(&client, id, error) < 0 ||
        (kind->sweep != NULL && kind->sweep(&client, id, error) < 0))
        return -1;

    /* Last, so that until all else is gone there is a trace to list. */
    return share_remove(driver->settings, id, error);
}

int
engine_list(struct driver *driver, struct driver_job *job, struct strings *ids, struct error *error)
{
    cleanup_client struct engine_client client = { 0 };
    json_auto_t *found = json_object();
    struct arena *arena = &job->arena;
    const json_t *item;
    const char *id;
    size_t i;

    if (share_list(driver->settings, found, error) < 0 ||
        api_open(&client, engine_of(driver), job, error) < 0)
        return -1;

    const char *ours =
        api_label_filter(&client, ENGINE_LABEL_GATEWAY, driver->settings->gateway_id);
    json_auto_t *containers =
        api_get(&client, arena_printf(arena, "/containers/json?all=1&filters=%s", ours), error);
    if (containers == NULL)
        return -1;

    /* By name, since an image that was committed from a sandbox hands its labels on. */
    json_array_foreach(containers, i, item) {
        const char *name = json_string_value(json_array_get(json_at(item, "Names"), 0));

        id = name != NULL ? text_after(name, "/" ENGINE_NAME_PREFIX) : NULL;
        if (id != NULL && driver_is_id(id))
            json_object_set_new(found, id, json_true());
    }

    json_object_foreach(found, id, item)
        strings_add(ids, arena, arena_strdup(arena, id));
    return 0;
}
