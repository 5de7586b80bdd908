#include "cli/image/transfer.h"

#include "base/text.h"
#include "cli/output.h"

#define CHUNK_SIZE (256 * KIB)

int
transfer_start(struct transfer *transfer, struct context *context, struct method method,
               const void *request, struct error *error)
{
    transfer->context = context;
    transfer->call = context_start(context, method, request, CALL_NO_DEADLINE, error);
    return transfer->call == NULL ? -1 : 0;
}

void
transfer_free(struct transfer *transfer)
{
    progress_end(&transfer->progress);
    buffer_free(&transfer->unsent);
    call_free(&transfer->call);
}

static void
take_event(struct transfer *transfer, const ImageEvent *event)
{
    struct arena *arena = &transfer->context->arena;

    for (size_t i = 0; i < event->n_names; i++)
        strings_add(&transfer->names, arena, arena_strdup(arena, event->names[i]));

    if (text_equal(event->reason, "Building"))
        output_line(stderr, STYLE_DIM, "%s", event->message);
    else
        (void)snprintf(transfer->news, sizeof(transfer->news), "%s", event->message);
}

/* Moves bytes for at most `timeout_ms`, or until `input` is ready, and takes what has come. */
static int
pump(struct transfer *transfer, struct pollfd *input, int timeout_ms, struct error *error)
{
    if (!text_empty(transfer->news))
        progress_show(&transfer->progress, "%s", transfer->news);
    else if (transfer->sent > 0)
        progress_show(&transfer->progress, "Sent %.1f MiB", (double)transfer->sent / MIB);

    if (connection_wait(transfer->context->connection, input, input != NULL, timeout_ms, error) < 0)
        return -1;

    while (!transfer->has_ended) {
        cleanup_arena struct arena arena = { 0 };
        ImageEvent *event;
        enum call_state state = call_poll(transfer->call, &arena, &event, error);

        if (state == CALL_FAILED || state == CALL_WAITING)
            return state == CALL_FAILED ? -1 : 0;
        if (state == CALL_MESSAGE)
            take_event(transfer, event);
        transfer->has_ended = state == CALL_ENDED;
    }
    return 0;
}

static int
flush(struct transfer *transfer, struct error *error)
{
    ImageUpload upload = IMAGE_UPLOAD__INIT;

    upload.data = (ProtobufCBinaryData){ transfer->unsent.size, transfer->unsent.data };
    call_send(transfer->call, &upload);
    transfer->sent += transfer->unsent.size;
    buffer_consume(&transfer->unsent, transfer->unsent.size);

    while (!transfer->has_ended && !call_has_room(transfer->call)) {
        if (pump(transfer, NULL, PROGRESS_TICK_MS, error) < 0)
            return -1;
    }
    return 0;
}

int
transfer_send(struct transfer *transfer, const void *data, size_t size, struct error *error)
{
    buffer_append(&transfer->unsent, data, size);
    return transfer->unsent.size < CHUNK_SIZE ? 0 : flush(transfer, error);
}

int64_t
transfer_send_file(struct transfer *transfer, int fd, uint64_t limit, struct error *error)
{
    uint64_t done = 0;

    while (done < limit && !transfer->has_ended) {
        struct pollfd input = { .fd = fd, .events = POLLIN };
        size_t wanted = MIN(limit - done, CHUNK_SIZE);

        if (pump(transfer, &input, PROGRESS_TICK_MS, error) < 0)
            return -1;
        if (input.revents == 0)
            continue;

        ssize_t got = buffer_read(&transfer->unsent, fd, transfer->unsent.size + wanted);
        if (got < 0 && errno != EAGAIN)
            return error_errno(error, "cannot read the file");
        if (got == 0)
            break;

        done += (uint64_t)MAX(got, 0);
        if (transfer->unsent.size >= CHUNK_SIZE && flush(transfer, error) < 0)
            return -1;
    }
    return (int64_t)done;
}

int
transfer_finish(struct transfer *transfer, struct error *error)
{
    if (transfer->unsent.size > 0 && flush(transfer, error) < 0)
        return -1;

    call_half_close(transfer->call);
    while (!transfer->has_ended) {
        if (pump(transfer, NULL, PROGRESS_TICK_MS, error) < 0)
            return -1;
    }

    progress_end(&transfer->progress);
    return 0;
}

const char *
transfer_driver(const struct context *context)
{
    const char *driver = options_get(&context->options, "driver");

    return driver != NULL ? driver : "";
}
