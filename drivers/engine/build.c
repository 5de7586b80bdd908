/* Has the engine build an image, and passes on what it prints. */
#include "base/log.h"
#include "base/text.h"
#include "drivers/engine/image.h"
#include "drivers/engine/lines.h"

#define MAX_SHOWN_LINE 1024

struct output {
    struct driver_job *job;
    struct buffer unfinished_line;
};

static void
on_output(void *context, const json_t *message)
{
    struct output *output = context;
    struct buffer *text = &output->unfinished_line;
    char shown[MAX_SHOWN_LINE];

    buffer_append_text(text, json_text_at(message, "stream"));
    if (text->size >= MAX_SHOWN_LINE && memchr(text->data, '\n', text->size) == NULL)
        buffer_append_text(text, "\n");

    for (const char *line; (line = lines_take(text)) != NULL;) {
        if (text_escape(shown, sizeof(shown), line) > 0)
            output->job->progress(output->job, "Building", shown);
    }
}

/* A Dockerfile may start from any registry, so the engine gets every login, as from its CLI. */
static const char *
logins_header(struct arena *arena)
{
    json_auto_t *logins = json_object();
    struct strings registries = { 0 };
    struct error error;

    if (credentials_list_registries(&registries, arena, &error) < 0)
        log_warn("building without logins: %s", error.message);

    for (size_t i = 0; i < registries.count; i++) {
        const struct reference whole = { .registry = registries.items[i], .repository = "" };
        struct credentials credentials;

        int found = credentials_find(&credentials, arena, &whole, &error);
        if (found < 0)
            log_warn("building without %s", error.message);
        if (found > 0)
            json_object_set_new(logins, credentials_server_address(whole.registry),
                                engine_image_login(&credentials, whole.registry));
    }
    return engine_image_login_header(arena, "X-Registry-Config", logins);
}

int
engine_build(struct driver *driver, struct driver_job *job, const struct driver_build *build,
             struct error *error)
{
    const char *dockerfile = build->dockerfile != NULL ? build->dockerfile : "Dockerfile";
    cleanup_client struct engine_client client = { 0 };
    struct output output = { .job = job };
    struct arena *arena = &job->arena;

    if (engine_image_check_name(arena, build->tag, error) < 0 ||
        api_open(&client, engine_of(driver), job, error) < 0)
        return -1;

    const struct api_stream stream = {
        .method = "POST",
        .path = arena_printf(arena, "/build?t=%s&dockerfile=%s&rm=1&forcerm=1",
                             http_escape(arena, build->tag), http_escape(arena, dockerfile)),
        .header = logins_header(arena),
        .body_fd = &build->context_fd,
        .message = on_output,
        .context = &output,
    };

    int result = api_stream(&client, &stream, error);
    buffer_free(&output.unfinished_line);
    return result < 0 ? error_wrap(error, "cannot build the image") : 0;
}
