#include "drivers/engine/api.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"
#include "base/text.h"
#include "drivers/engine/events.h"
#include "drivers/engine/lines.h"

#define CANCEL_CHECK_MS 100

/* The context of a request's callbacks. */
struct call {
    struct engine_client *client;
    const struct api_stream *stream;
    struct buffer unfinished_line;
};

static bool
is_busy(void *context, int64_t silent_ms)
{
    struct engine_client *client = ((struct call *)context)->client;
    struct http_request ping = { .silence_ms = API_PING_MS };
    cleanup_response struct http_response response = { 0 };
    cleanup_arena struct arena arena = { 0 };
    cleanup_http struct http *http = http_open();
    struct error ignored;

    engine_address_route(&client->facts.address, &arena, "/_ping", &ping);
    return silent_ms < API_MAX_SILENCE_MS && http_send(http, &ping, &response, &ignored) == 0;
}

/* libcurl says only that it could not connect. */
static int
unreachable(struct engine_client *client, struct error *error)
{
    const struct engine_kind *kind = client->engine->kind;
    const struct engine_address *address = &client->facts.address;
    const char *remedy = kind->start_remedy;

    if (!text_empty(address->socket) &&
        faccessat(AT_FDCWD, address->socket, W_OK, AT_EACCESS) < 0) {
        if (errno == EACCES)
            remedy = "run the gateway as a user who may use that socket";
        error_errno(error, "its socket cannot be opened");
    }

    api_forget(client->engine);
    if (!client->is_watch)
        events_reconnect(client->engine->watch);
    return error_set(error, ERROR_UNAVAILABLE, "%s does not answer at %s (%s); %s", kind->title,
                     address->shown, error->message, remedy);
}

static int
refusal(struct engine_client *client, int status, const char *words, struct error *error)
{
    enum error_code code = ERROR_FAILED_PRECONDITION;
    size_t length = strlen(words);

    if (strcasestr(words, "no space left on device") != NULL)
        code = ERROR_RESOURCE_EXHAUSTED;
    else if (status == 404)
        code = ERROR_NOT_FOUND;
    else if (status == 409 || strstr(words, "is already in use") != NULL) /* Podman says 500 */
        code = ERROR_ALREADY_EXISTS;

    while (length > 0 && words[length - 1] == '\n')
        length--;
    if (length == 0)
        return error_set(error, code, "%s answers with status %d", client->engine->kind->title,
                         status);

    struct arena *arena = &client->job->arena;
    return error_set(error, code, "%s says: %s", client->engine->kind->title,
                     text_escaped(arena, arena_copy(arena, words, length)));
}

static int
perform(struct call *call, const char *path, struct http_request *request, struct error *error)
{
    struct engine_client *client = call->client;
    struct http_response *response = &client->response;
    struct arena *arena = &client->job->arena;

    if (client->facts.api_minor != 0 && text_after(path, "/v4.") == NULL)
        path = arena_printf(arena, "/v1.%u%s", client->facts.api_minor, path);
    engine_address_route(&client->facts.address, arena, path, request);
    request->context = call;
    request->is_busy = is_busy;
    if (request->silence_ms == 0)
        request->silence_ms = API_PING_AFTER_MS;

    if (http_send(client->http, request, response, error) < 0)
        return error->code == ERROR_UNAVAILABLE ? unreachable(client, error) : -1;
    if (response->status / 100 == 2 || response->status == 304)
        return 0;

    const char *text = buffer_text(&response->body);
    json_auto_t *answer = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    const char *message = json_text_at(answer, "message");
    return refusal(client, response->status, text_empty(message) ? text : message, error);
}

int
api_call(struct engine_client *client, const char *method, const char *path, const json_t *body,
         struct error *error)
{
    cleanup_free char *text = body != NULL ? must_allocate(json_dumps(body, JSON_COMPACT)) : NULL;
    struct http_request request = { .method = method };
    struct call call = { .client = client };

    strings_add(&request.headers, &client->job->arena, "Content-Type: application/json");
    if (text != NULL)
        request.body = (struct slice){ (uint8_t *)text, strlen(text) };
    return perform(&call, path, &request, error);
}

json_t *
api_get(struct engine_client *client, const char *path, struct error *error)
{
    const struct buffer *body = &client->response.body;

    if (api_call(client, "GET", path, NULL, error) < 0)
        return NULL;
    return json_parse((struct slice){ body->data, body->size }, client->facts.address.shown, error);
}

static ssize_t
send_body(void *context, void *data, size_t size, struct error *error)
{
    const struct call *call = context;
    struct pollfd body = { .fd = *call->stream->body_fd, .events = POLLIN };

    while (poll(&body, 1, CANCEL_CHECK_MS) == 0) {
        if (call->client->job->cancelled)
            return error_set(error, ERROR_CANCELLED, "cancelled");
    }

    ssize_t got = TEMP_FAILURE_RETRY(read(body.fd, data, size));
    return got < 0 ? error_errno(error, "cannot read what is to be sent") : got;
}

static void
on_accepted(void *context)
{
    const struct api_stream *stream = ((struct call *)context)->stream;

    if (stream->opened != NULL)
        stream->opened(stream->context);
}

static int
on_piece(void *context, struct slice piece, struct error *error)
{
    struct call *call = context;

    if (!buffer_append_capped(&call->unfinished_line, piece.data, piece.size, API_MAX_LINE))
        return error_set(error, ERROR_RESOURCE_EXHAUSTED,
                         "a line from the engine is over the limit of %zu bytes", API_MAX_LINE);

    for (const char *line; (line = lines_take(&call->unfinished_line)) != NULL;) {
        json_auto_t *message = json_loads(line, JSON_ALLOW_NUL, NULL);
        const char *failure = json_text_at(message, "errorDetail.message");

        if (text_empty(failure))
            failure = json_text_at(message, "error");
        if (!text_empty(failure))
            return refusal(call->client, 0, failure, error);
        if (message != NULL && call->stream->message != NULL)
            call->stream->message(call->stream->context, message);
    }
    return 0;
}

static int
save_piece(void *context, struct slice piece, struct error *error)
{
    const struct api_stream *stream = ((struct call *)context)->stream;

    if (file_write_all(*stream->answer_fd, piece.data, piece.size) < 0)
        return error_errno(error, "cannot save what the engine sends");
    return 0;
}

int
api_stream(struct engine_client *client, const struct api_stream *stream, struct error *error)
{
    struct arena *arena = &client->job->arena;
    struct call call = { .client = client, .stream = stream };
    struct http_request request = {
        .method = stream->method,
        .accepted = on_accepted,
        .receive = stream->answer_fd != NULL ? save_piece : on_piece,
        .silence_ms = stream->endless ? HTTP_FOREVER : 0,
        .cancelled = stream->endless ? NULL : &client->job->cancelled,
    };

    if (stream->header != NULL)
        strings_add(&request.headers, arena, stream->header);
    if (stream->body_fd != NULL) {
        strings_add(&request.headers, arena, "Content-Type: application/x-tar");
        request.send = send_body;
    }

    /* The last line may lack its end. */
    int result = perform(&call, stream->path, &request, error);
    if (result == 0)
        result = on_piece(&call, (struct slice){ (const uint8_t *)"\n", 1 }, error);
    buffer_free(&call.unfinished_line);
    return result;
}

const char *
api_label_filter(struct engine_client *client, const char *label, const char *value)
{
    json_auto_t *filter = json_pack("{s:[s++]}", "label", label, "=", value);
    cleanup_free char *text = must_allocate(json_dumps(filter, JSON_COMPACT));

    return http_escape(&client->job->arena, text);
}

const char *
api_archive_path(struct engine_client *client, const char *container, const char *path)
{
    struct arena *arena = &client->job->arena;

    return arena_printf(arena, "%s/archive?path=%s", container, http_escape(arena, path));
}
