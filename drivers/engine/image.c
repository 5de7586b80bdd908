#include "drivers/engine/image.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/engine/snapshot.h"

struct pull {
    struct driver_job *job;
    const char *name;
    json_t *layers; /* for each id, the bytes that have come and the bytes in all */
    int64_t next_report_ms;
};

int
engine_image_check_name(struct arena *arena, const char *name, struct error *error)
{
    struct reference reference;

    return reference_is_digest(name) ? 0 : reference_parse(&reference, arena, name, error);
}

json_t *
engine_image_login(const struct credentials *credentials, const char *registry)
{
    return json_pack("{s:s*, s:s*, s:s*, s:s}", "username", credentials->user, "password",
                     credentials->password, "identitytoken", credentials->identity_token,
                     "serveraddress", credentials_server_address(registry));
}

const char *
engine_image_login_header(struct arena *arena, const char *name, const json_t *value)
{
    cleanup_free char *text = json_dumps(value, JSON_COMPACT);
    cleanup_buffer struct buffer digits = { 0 };

    if (text == NULL)
        return NULL;
    base64_encode(&digits, text, strlen(text), BASE64_URL);
    return arena_printf(arena, "%s: %s", name, buffer_text(&digits));
}

static void
note_layer(struct pull *pull, const json_t *message)
{
    const char *id = json_text_at(message, "id"), *status = json_text_at(message, "status");
    json_t *layer = json_object_get(pull->layers, id);

    if (text_equal(status, "Downloading") && json_object_size(pull->layers) < IMAGE_MAX_LAYERS)
        json_object_set(pull->layers, id, json_at(message, "progressDetail"));
    else if (text_equal(status, "Download complete"))
        json_object_set(layer, "current", json_at(layer, "total"));
}

static void
on_pull_message(void *context, const json_t *message)
{
    struct pull *pull = context;
    double come = 0, total = 0;
    const json_t *layer;
    const char *id;

    note_layer(pull, message);
    if (clock_steady_ms() < pull->next_report_ms)
        return;

    json_object_foreach(pull->layers, id, layer) {
        come += json_number_value(json_at(layer, "current"));
        total += json_number_value(json_at(layer, "total"));
    }
    if (total <= 0)
        return;

    cleanup_free char *report =
        xasprintf("%s image %s: %.1f of %.1f MiB", come < total ? "Pulling" : "Unpacking",
                  pull->name, come / (double)MIB, total / (double)MIB);
    pull->job->progress(pull->job, "Pulling", report);
    pull->next_report_ms = clock_steady_ms() + IMAGE_PROGRESS_MS;
}

/* Most images are public, so a broken login is no reason not to try. */
static const char *
login_header(struct arena *arena, const struct reference *reference, struct error *trouble)
{
    struct credentials credentials;
    int found = credentials_find(&credentials, arena, reference, trouble);

    if (found < 0)
        log_warn("pulling %s without a login: %s", reference->full, trouble->message);
    else
        trouble->code = ERROR_NONE;
    if (found <= 0)
        return NULL;

    json_auto_t *login = engine_image_login(&credentials, reference->registry);
    return engine_image_login_header(arena, "X-Registry-Auth", login);
}

static int
pull_image(struct engine_client *client, const struct reference *reference, struct error *error)
{
    struct driver_job *job = client->job;
    struct arena *arena = &job->arena;
    json_auto_t *layers = json_object();
    struct pull pull = { .job = job, .name = reference->full, .layers = layers };
    struct error login_trouble;
    const struct api_stream stream = {
        .method = "POST",
        .path = arena_printf(arena, "/images/create?fromImage=%s/%s&tag=%s",
                             http_escape(arena, reference->registry), reference->repository,
                             reference->digest != NULL ? reference->digest : reference->tag),
        .header = login_header(arena, reference, &login_trouble),
        .message = on_pull_message,
        .context = &pull,
    };

    job->progress(job, "Pulling", arena_printf(arena, "Pulling image %s", reference->full));
    if (api_stream(client, &stream, error) < 0) {
        if (login_trouble.code != ERROR_NONE)
            error_set(error, error->code, "%s; no login was sent: %s", error->message,
                      login_trouble.message);
        return error_wrap(error, "cannot pull the image %s", reference->full);
    }

    job->progress(job, "Pulled", arena_printf(arena, "Pulled image %s", reference->full));
    return 0;
}

static json_t *
inspect(struct engine_client *client, const char *name, struct error *error)
{
    return api_get(client, arena_printf(&client->job->arena, "/images/%s/json", name), error);
}

static json_t *
pull_and_inspect(struct engine_client *client, const struct reference *reference,
                 struct error *error)
{
    const char *name = reference->full;

    if (reference->digest != NULL)
        name = arena_printf(&client->job->arena, "%s/%s@%s", reference->registry,
                            reference->repository, reference->digest);
    return pull_image(client, reference, error) < 0 ? NULL : inspect(client, name, error);
}

/* With no port, this is how Podman names what was built or loaded. */
static bool
is_local(const struct reference *reference)
{
    return text_equal(reference->registry, "localhost");
}

static json_t *
find_or_pull(struct engine_client *client, const char *name, struct error *error)
{
    enum pull_policy policy = client->engine->driver.settings->pull_policy;
    struct arena *arena = &client->job->arena;
    struct reference reference;

    if (reference_is_digest(name))
        return inspect(client, name, error);
    if (reference_parse(&reference, arena, name, error) < 0)
        return NULL;

    /* By the name as it was given, which to Podman may mean an image that was built here. */
    if (policy != PULL_ALWAYS || is_local(&reference)) {
        json_t *image = inspect(client, name, error);

        if (image != NULL || error->code != ERROR_NOT_FOUND)
            return image;
    }

    if (policy == PULL_NEVER || is_local(&reference)) {
        error_set(error, ERROR_NOT_FOUND, "%s has no image %s, and %s; build or load it first",
                  client->engine->kind->title, name,
                  policy == PULL_NEVER ? "the pull policy is never" : "its name is a local one");
        return NULL;
    }

    return pull_and_inspect(client, &reference, error);
}

static int
check_platform(const struct engine_client *client, const char *name, const json_t *image,
               struct error *error)
{
    const char *system = json_text_at(image, "Os");
    const char *architecture = json_text_at(image, "Architecture");

    if (text_equal(system, "linux") && text_equal(architecture, client->facts.architecture))
        return 0;
    return error_set(
        error, ERROR_FAILED_PRECONDITION,
        "the image %s is for the architecture %s/%s, but this host is linux/%s; use an "
        "image that was built for this one",
        name, system, architecture, client->facts.architecture);
}

json_t *
engine_image_get(struct engine_client *client, const char *name, struct error *error)
{
    json_auto_t *image = find_or_pull(client, name, error);

    if (image == NULL || check_platform(client, name, image, error) < 0)
        return NULL;
    if (snapshot_is_image(image)) {
        error_set(error, ERROR_PERMISSION_DENIED,
                  "the image %s is a snapshot; start from it with --from-snapshot", name);
        return NULL;
    }
    return take_pointer(&image);
}

int
engine_pull_image(struct driver *driver, struct driver_job *job, const char *name,
                  struct error *error)
{
    cleanup_client struct engine_client client = { 0 };
    struct reference reference;

    if (reference_parse(&reference, &job->arena, name, error) < 0)
        return -1;
    if (is_local(&reference))
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "%s is a local name, which no registry has; build or load the image",
                         name);
    if (api_open(&client, engine_of(driver), job, error) < 0)
        return -1;

    json_auto_t *image = pull_and_inspect(&client, &reference, error);
    return image != NULL ? check_platform(&client, name, image, error) : -1;
}
